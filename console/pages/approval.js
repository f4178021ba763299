import { call, getExactly, path } from "../api.js";
import { exact, html } from "../dom.js";
import { action, dialog } from "../parts/actions.js";
import { change, titleOf } from "../parts/change.js";
import { advice, badge, card, facts, field, heading, untrusted, when } from "../parts/widgets.js";

/** @typedef {import("../types").Approval} Approval */
/** @typedef {import("../view.js").View} View */

/**
 * The server is what refuses. This only says so beforehand.
 * @param {import("../types").Key} me
 * @param {Approval} request
 */
function whyNot(me, { key_id, prompted_by, agent_id }) {
  if (me.id === key_id) return agent_id ? "It declared the agent that asks." : "It made the request.";
  if (me.id === prompted_by) return "The agent was answering its message.";
  return me.role === "full" && "Its role is full.";
}

/**
 * @param {View} view
 * @param {Approval} request
 */
function decision(view, request) {
  /** @type {(verb: string, body: object) => Promise<void>} */
  const send = (verb, body) => call("POST", path`/approvals/${request.id}/${verb}`, { body }).finally(() => view.refresh());
  const note = () => field("Note", html("input", { name: "note", autocomplete: "off" }), "Optional. Whoever asked can read it.");
  /** @type {(verb: string) => Element} */
  const refuse = (verb) => action(verb, () => dialog(`${verb} this request?`, note(),
    { verb, danger: true, submit: (values) => send(verb.toLowerCase(), { note: values.note || undefined }) }), { class: "danger" });
  const approve = () => dialog("Approve this request?", [html("p", { class: "said" }, exact(request.summary)), note()],
    { verb: "Approve", submit: (values) => send("approve", { digest: request.digest, note: values.note || undefined }) });
  const reason = whyNot(view.me, request);
  const otherKey = " Sign in with another, as from `sandpen key create NAME --role approver`.";
  return card("Your decision",
    reason ? html("div", { class: "banner calm" },
      html("div", {}, html("strong", {}, "This key cannot approve this request"), html("p", {}, reason, advice(otherKey))))
      : html("p", { class: "plain" }, "Approving applies to exactly what this page shows, and nothing more."),
    html("div", { class: "row end" },
      refuse(view.me.role === "full" ? "Withdraw" : "Deny"), !reason && action("Approve", approve, { class: "primary" })));
}

/**
 * @param {View} view
 * @param {Approval} request
 */
function record(view, request) {
  /** @type {(page: string, id: string | null) => import("../dom.js").Content} */
  const link = (page, id) => id && (view.mayUse ? html("a", { href: path`/console/${page}/${id}` }, id) : id);
  const key = (/** @type {string | null} */ id) => id && [id, id === view.me.id && html("span", { class: "chip" }, "you")];
  return card("Record", facts([
    ["Decided", request.decided_at && when(request.decided_at)],
    ["Decided by", key(request.decided_by)],
    ["Note", request.note && html("p", { class: "said" }, request.note)],
    ["Project", request.project],
    ["Agent", link("chat", request.agent_id)],
    ["Sandbox", link("sandboxes", request.sandbox_id)],
    [request.agent_id ? "Declared by" : "Asked by", key(request.key_id)],
    ["Prompted by", key(request.prompted_by)],
    ["Id", request.id],
    ["Digest", html("code", {}, request.digest)],
  ]));
}

/** @param {View} view */
async function draw(view) {
  /** @type {Approval} */
  const request = await getExactly(path`/approvals/${view.segments[0]}`);
  const pending = request.state === "pending";
  return [
    heading([titleOf(request), " ", badge(request.state), " ", request.untrusted && untrusted()],
      ["Asked ", when(request.created_at), pending && [" · expires ", when(request.expires_at)]],
      html("a", { class: "button", href: "/console/approvals" }, "All requests")),
    request.untrusted && html("div", { class: "banner warn" }, html("div", {},
      html("strong", {}, "Outside text had reached the asker"),
      html("p", {}, "A web page or a document may have prompted this request, and worded it."))),
    html("div", { class: "review" },
      html("div", { class: "page change" }, card("Summary", html("p", { class: "said" }, exact(request.summary))), change(request)),
      html("div", { class: "page" }, pending && decision(view, request), record(view, request))),
  ];
}

/** @type {import("../types").Page} */
export const page = {
  name: "approvals",
  hasId: true,
  title: "Approval",
  roles: ["owner", "full", "approver"],
  open: (view) => view.start(() => draw(view), 3),
};
