import { list, path } from "../api.js";
import { html } from "../dom.js";
import { titleOf } from "../parts/change.js";
import { badge, choice, empty, heading, paging, table, untrusted, when } from "../parts/widgets.js";

/** @typedef {import("../types").Approval} Approval */

/** @param {Approval} request */
function summary(request) {
  return [
    html("a", { class: "name", href: path`/console/approvals/${request.id}` }, titleOf(request)), " ",
    request.untrusted && untrusted(),
    html("p", { class: "brief plain" }, request.summary),
  ];
}

/** @param {import("../view.js").View} view */
async function draw(view) {
  const [state, states] = choice(view, "state",
    [["pending", "Pending"], ["approved", "Approved"], ["denied", "Denied"], ["all", "All"]]);
  const [limit, more] = paging(view, 50);
  /** @type {{items: Approval[], more: boolean}} */
  const found = await list("/approvals", limit, { state: state === "all" ? null : state });
  return [
    heading("Approvals", "New agents, wider access, skills and crews' questions all wait here for a person."),
    html("div", { class: "row toolbar" }, states),
    !found.items.length ? empty(state === "pending" ? "Nothing is waiting" : "No such requests", "New requests appear here as they are made.")
      : table("Requests", found.items, ({ id }) => id, [
        { title: "Request", cell: summary },
        { title: "State", cell: (each) => badge(each.state) },
        { title: "Asked", class: "number wide", cell: (each) => when(each.created_at) },
        { title: state === "pending" ? "Expires" : "Ends", class: "number wide", cell: (each) => when(each.decided_at ?? each.expires_at) },
      ]),
    found.more && more,
  ];
}

const MAX_COUNTED = 99;

async function countPending() {
  const { items, more } = await list("/approvals", MAX_COUNTED, { state: "pending" });
  return more ? `${MAX_COUNTED}+` : String(items.length || "");
}

/** @type {import("../types").Page} */
export const page = {
  name: "approvals",
  title: "Approvals",
  icon: "check",
  roles: ["owner", "full", "approver"],
  count: countPending,
  open: (view) => view.start(() => draw(view), 3),
};
