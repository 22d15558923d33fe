// What the side panels show: the run, one cluster, or the rows that a search found.

const swatch = ({ colour }) => styled(el("i.swatch"), { background: colour });
const bar = (style) => el("span.bar", styled(el("i"), style));
const cellsOf = (row) => rows.columns.map(([name, cells]) => [name, cells[row]]);
const section = (heading, ...body) => [el("h3", heading), ...body];

const facts = (pairs) =>
  el(
    "dl",
    pairs.flatMap(([name, value]) => [el("dt", name), el("dd", value)]),
  );

/** A few words on what sets a cluster apart. */
function gist({ terms, numeric, categorical }) {
  if (terms.length) return terms.join(", ");
  const values = categorical.slice(0, 2).map(({ value }) => value);
  const shifts = numeric.slice(0, 3).map(({ name, score }) => `${score > 0 ? "↑" : "↓"}${name}`);
  return [...values, ...shifts].filter(Boolean).join(", ");
}

function clusterEntry(cluster, count, most) {
  const parts = [
    el("b", cluster.name, { title: cluster.name }),
    el("span.count", number(count)),
    el("small", gist(cluster)),
    bar({ width: `${(100 * count) / most}%`, background: cluster.colour }),
  ];
  return el("button.cluster", parts, { value: cluster.id });
}

function rowTable(shown, withCluster) {
  const names = rows.columns.map(([name]) => name);
  const heads = [withCluster && "cluster", "row", ...names, "similarity"].filter((h) => h !== false);
  const body = el("tbody");
  const marker = paged(body, shown, (row) => {
    const cluster = clusterOf(row);
    const link = () => el("button.link", [swatch(cluster), `${cluster.id}`], { value: cluster.id });
    const line = el("tr", [
      withCluster && el("td", link()),
      el("td.figure", `${row === cluster.start ? "★ " : ""}${rows.number[row]}`),
      ...cellsOf(row).map(([, text]) => el(text.length > 30 ? "td.long" : "td", text)),
      el("td.figure", Number.isFinite(rows.similarity[row]) && number(rows.similarity[row])),
    ]);
    line.dataset.row = row;
    return line;
  });
  const head = el(
    "tr",
    heads.map((name) => el("th", name)),
  );
  return el("div.rows", [el("table", [el("thead", head), body]), marker]);
}

function overviewPanel() {
  const rest = range(0, rows.count).filter((row) => row !== clusterOf(row).start);
  const farthest = rest.sort((a, b) => rows.similarity[a] - rows.similarity[b]).slice(0, 20);
  const tile = (value, name) => el("div", [el("b", value), name]);
  return [
    el("h2", "Overview"),
    el("div.tiles", [
      tile(number(clusters.length), "clusters"),
      tile(number(data.total), "rows"),
      data.silhouette !== null && tile(data.silhouette.toFixed(2), "silhouette"),
    ]),
    ...data.notes.map((note) => el("p.note", note)),
    el("p", "Each cluster is represented by a real row, its exemplar (★). Choose one to look inside."),
    ...section("Quality", facts(data.quality)),
    ...section("Settings", facts(data.settings)),
    ...(farthest.length ? section("Farthest from their exemplar", rowTable(farthest, true)) : []),
  ];
}

function traitList({ terms, numeric, categorical, colour }) {
  const trait = (name, value, overall, style) =>
    el("div.trait", [
      el("span", name),
      el("span", [el("b", value), el("small", ` vs ${overall}`)]),
      bar({ ...style, background: colour }),
    ]);
  return [
    ...terms.map((term) => el("span.term", term)),
    ...categorical.map(({ name, value, share, overall }) =>
      trait(`${name}: ${value || "(empty)"}`, percent(share), percent(overall), {
        width: `${50 * (share - overall)}%`,
        marginLeft: "50%",
      }),
    ),
    ...numeric.map(({ name, mean, overall, score }) => {
      const length = 50 * Math.min(Math.abs(score) / 2.5, 1);
      const style = { width: `${length}%`, marginLeft: `${score < 0 ? 50 - length : 50}%` };
      return trait(name, number(mean), number(overall), style);
    }),
  ];
}

function clusterPanel(cluster, members, query) {
  const { id, size, weight, start, listed, numeric, categorical } = cluster;
  const about = [
    rows.named && `Cluster ${id}`,
    `${counted(size, "row")} (${percent(size / data.total)})`,
    weight !== null && `weight ${number(weight)}`,
  ];
  const traits = traitList(cluster);
  const compared = numeric.length + categorical.length ? ": cluster vs all rows" : "";
  const sampled = listed < size ? ` (a sample of ${number(listed)})` : "";
  const which = query ? ` matching “${query}”` : ", most typical first";
  return [
    el("h2", [swatch(cluster), cluster.name]),
    el("p", about.filter(Boolean).join(" · ")),
    ...(traits.length ? section(`What sets it apart${compared}`, el("div.traits", traits)) : []),
    ...section(`Exemplar: row ${rows.number[start]}`, facts(cellsOf(start))),
    ...section(`Members${sampled}${which}`, rowTable(members, false)),
  ];
}

function searchPanel(found, query) {
  const sampled = rows.count < data.total ? ` among a sample of ${number(rows.count)}` : "";
  return [
    el("h2", `${counted(found.length, "row")} with “${query}”${sampled}`),
    found.length ? rowTable(found, true) : el("p", "Try fewer or shorter words."),
  ];
}
