// The page's state, which is a query and a chosen cluster, and the events that change it.

const [panel, list, tip, box] = ["panel", "clusters", "tip", "search"].map(byId);
const state = { query: "", found: null, cluster: null };
let overview;

const map = new Scatter(byId("map"), {
  onPick(row) {
    choose(row < 0 ? null : clusterOf(row));
    map.mark(row);
    list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  },
  onHover(row, event) {
    tip.hidden = row < 0;
    map.canvas.style.cursor = row < 0 ? "" : "pointer";
    if (row < 0) return;
    const cluster = clusterOf(row);
    const cells = cellsOf(row).slice(Number(rows.named)).slice(0, 6);
    tip.replaceChildren(el("b", rowName(row)), el("p", [swatch(cluster), cluster.name]), facts(cells));
    const beside = (at, size, room) => Math.max(0, at + size + 14 < room ? at + 14 : at - size - 14);
    styled(tip, {
      left: `${beside(event.offsetX, tip.offsetWidth, map.width)}px`,
      top: `${beside(event.offsetY, tip.offsetHeight, map.height)}px`,
    });
  },
});

const showCurrent = (entry) =>
  Object.assign(entry, { ariaCurrent: Number(entry.value) === state.cluster?.id });

function choose(cluster) {
  state.cluster = cluster;
  const { query, found } = state;
  let lit = found;
  if (cluster) {
    const matching = found?.filter((row) => clusterOf(row) === cluster);
    lit = matching?.length ? matching : range(cluster.start, cluster.stop);
    panel.replaceChildren(...clusterPanel(cluster, lit, matching?.length && query));
  } else {
    panel.replaceChildren(...(found ? searchPanel(found, query) : (overview ??= overviewPanel())));
  }
  panel.scrollTop = 0;
  list.querySelectorAll(".cluster").forEach(showCurrent);
  byId("overview").ariaCurrent = !lit;
  map.light(lit);
}

function ask(query) {
  const found = query ? search(query) : null;
  Object.assign(state, { query, found });
  const counts = clusters.map(({ size }) => (found ? 0 : size));
  for (const row of found ?? []) counts[rows.cluster[row]]++;
  const shown = bySize.filter(({ id }) => counts[id]).sort((a, b) => counts[b.id] - counts[a.id]);
  const entries = el("div");
  const entry = (each) => showCurrent(clusterEntry(each, counts[each.id], counts[shown[0].id]));
  list.replaceChildren(entries, paged(entries, shown, entry));
  choose(null);
}

const reset = () => ask((box.value = ""));

document.onclick = ({ target }) => {
  const button = target.closest(".cluster, .link");
  const line = target.closest("[data-row]");
  if (button) choose(clusters[button.value]);
  if (line) map.mark(Number(line.dataset.row));
};
document.onkeydown = (event) => {
  if (event.key === "Escape") reset();
  if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.focus();
  }
};
box.oninput = () => ask(box.value.trim());
byId("overview").onclick = reset;
byId("zoom-in").onclick = () => map.zoom(2);
byId("zoom-out").onclick = () => map.zoom(0.5);
byId("zoom-fit").onclick = () => map.fit();

byId("caption").textContent = data.map.caption;
byId("summary").textContent = [
  `${counted(data.total, "row")} in ${counted(clusters.length, "cluster")}`,
  rows.count < data.total && `${number(rows.count)} shown`,
  !data.converged && "did not converge",
]
  .filter(Boolean)
  .join(" · ");
reset();
