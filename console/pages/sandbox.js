import { get, path } from "../api.js";
import { html } from "../dom.js";
import { bytes, clock, cores, dollars, duration, words } from "../format.js";
import { lineChart } from "../parts/charts.js";
import { controls } from "../parts/controls.js";
import { files } from "../parts/files.js";
import { previews } from "../parts/previews.js";
import { latest, readings } from "../parts/readings.js";
import { timeline } from "../parts/timeline.js";
import { badge, card, chips, empty, facts, heading, tile, untrusted, when } from "../parts/widgets.js";

/** @typedef {import("../types").Sandbox} Sandbox */
/** @typedef {import("../view.js").View} View */
/** @typedef {(sandbox: Sandbox) => Promise<import("../dom.js").Content>} Panel */

/** @type {{title: string, inside?: boolean, open: (view: View) => Panel}[]} */
const TABS = [
  { title: "Timeline", inside: true, open: timeline },
  { title: "Files", inside: true, open: files },
  { title: "Previews", open: previews },
  { title: "Details", open: () => details },
];

/** @param {Sandbox} sandbox */
async function details(sandbox) {
  const { usage, forked_from: source } = sandbox;
  /** @type {import("../types").Network | null} */
  const network = sandbox.stopped_at ? null : await get(path`/sandboxes/${sandbox.id}/network`);
  return html("div", { class: "columns" },
    card("Machine", facts([
      ["Id", html("code", {}, sandbox.id)],
      ["Project", sandbox.project],
      ["Key", sandbox.key_id],
      ["Forked from", source && html("a", { href: path`/console/sandboxes/${source}` }, source)],
      ["Created", new Date(sandbox.created_at).toLocaleString()],
      ["At the lease's end", sandbox.on_lease_end],
      ["Disk", [usage && `${bytes(usage.disk_bytes)} of `, bytes(sandbox.disk_mib * 2 ** 20)]],
      ["Processes", [usage ? `${usage.processes} of ` : "up to ", sandbox.max_processes]],
      ["Killed for memory", usage?.memory_kills || null],
    ])),
    network && card("Network", facts([
      ["Internet", network.internet ? "on" : "off"],
      ["Allowed", network.allow && (network.allow.join(", ") || "nothing")],
      ["Denied", network.deny?.join(", ")],
      ["Secrets", network.secrets.join(", ") || "none"],
    ])));
}

/** @param {Sandbox} sandbox */
function status({ stopped_at, stop_reason, pause, expires_at }) {
  if (stopped_at) return ["stopped ", when(stopped_at), ` (${words(stop_reason ?? "")})`];
  return pause ? ["unless woken, it ends ", when(pause.retained_until)] : ["lease ends ", when(expires_at)];
}

/** @param {Sandbox} sandbox */
async function charts(sandbox) {
  const { cpu, memory, cost } = await readings(sandbox);
  /** @type {(kind: string, points: typeof cpu, floor: number, format: (value: number) => string) => Element | false} */
  const chart = (kind, points, floor, format) => sandbox.state === "running"
    && lineChart(kind, points, floor, ({ time, value }) => `${clock(time)}  ${format(value)}`);
  const span = cost.length > 1 && `charts span ${duration(cost[cost.length - 1].time - cost[0].time)}`;
  return html("div", { class: "tiles" },
    tile("CPU", latest(cpu, cores), `of ${sandbox.vcpu}`, chart("cpu", cpu, 1, cores)),
    tile("Memory", latest(memory, bytes), `of ${bytes(sandbox.memory_mib * 2 ** 20)}`,
      chart("memory", memory, 64 << 20, bytes)),
    tile("Cost", dollars(sandbox.cost_micros), span, chart("cost", cost, 1, dollars)));
}

/** @param {View} view */
function open(view) {
  const [id, name] = view.segments;
  const tabs = TABS.filter(({ inside }) => view.mayUse || !inside);
  const tab = name ? tabs.find(({ title }) => title.toLowerCase() === name) : tabs[0];
  const panel = tab?.open(view) ?? (async () => empty("Nothing to show", "There is no such tab for this key."));
  const links = () => tabs.map((each) => html("a", {
    href: path`/console/sandboxes/${id}/${each.title.toLowerCase()}`,
    "aria-current": each === tab && "page",
  }, each.title));

  view.start(async () => {
    /** @type {Sandbox} */
    const sandbox = await get(path`/sandboxes/${id}`);
    const [tiles, content] = await Promise.all([charts(sandbox), panel(sandbox)]);
    return [
      heading([sandbox.name ?? sandbox.id, " ", badge(sandbox.state), sandbox.untrusted && [" ", untrusted()]],
        [`${sandbox.image} image · ${sandbox.isolation} · `, status(sandbox), chips(sandbox.labels)], controls(view, sandbox)),
      sandbox.untrusted && html("div", { class: "banner warn", "data-key": "untrusted" }, html("div", {},
        html("strong", {}, "Outside text has reached this sandbox, so it has no network and no secrets"),
        html("p", {}, sandbox.untrusted_reason))),
      tiles,
      html("nav", { class: "tabs", "aria-label": "Sandbox" }, links()),
      html("div", { class: "page" }, content),
    ];
  }, 2);
}

/** @type {import("../types").Page} */
export const page = { name: "sandboxes", hasId: true, title: "Sandbox", roles: ["owner", "full", "read-only"], open };
