// The report's content. Rows are grouped by cluster, and each group starts with its exemplar.

const bytes = (base64) => {
  const text = atob(base64);
  const found = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) found[i] = text.charCodeAt(i);
  return found;
};

const packed = new Blob([bytes(byId("content").textContent)]).stream();
const data = await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();

const rows = {
  ...data.rows,
  number: new Float64Array(bytes(data.rows.number).buffer),
  similarity: new Float32Array(bytes(data.rows.similarity).buffer),
  x: new Float32Array(bytes(data.map.x).buffer),
  y: new Float32Array(bytes(data.map.y).buffer),
};
rows.count = rows.number.length;
rows.cluster = new Uint32Array(rows.count);

const rowName = (row) => (rows.named && rows.columns[0][1][row]) || `Row ${rows.number[row]}`;

let next = 0;
const clusters = data.clusters.map((cluster, id) => {
  const [start, stop] = [next, (next += cluster.listed)];
  rows.cluster.fill(id, start, stop);
  const name = rows.named ? rowName(start) : `Cluster ${id}`;
  return { ...cluster, id, start, stop, name, colour: data.map.palette[cluster.colour] };
});
const bySize = clusters.toSorted((a, b) => b.size - a.size);
const clusterOf = (row) => clusters[rows.cluster[row]];

/** Case, accents and full-width forms make no difference to a search. */
const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
let haystacks;

/** The rows that contain every word of the query, or that have it as their number. */
function search(query) {
  haystacks ??= range(0, rows.count).map((row) =>
    fold(rows.columns.map(([, cells]) => cells[row]).join("\n")),
  );
  const words = fold(query).split(/\s+/);
  const found = [];
  haystacks.forEach((text, row) => {
    if (rows.number[row] === Number(query)) found.unshift(row);
    else if (words.every((word) => text.includes(word))) found.push(row);
  });
  return found;
}
