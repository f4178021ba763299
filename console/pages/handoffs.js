import { list, path, queryString } from "../api.js";
import { html } from "../dom.js";
import { action, dialog } from "../parts/actions.js";
import { icon } from "../parts/icons.js";
import { avatar, empty, heading, paging, table, untrusted, when } from "../parts/widgets.js";

/** @typedef {import("../types").Message} Message */

const MAX_CHATS = 1000;
const MAX_BRIEF = 400;

/** @param {Message} handoff */
function route({ sender, receiver }) {
  const agent = (/** @type {string | null} */ name) => html("span", {}, avatar(name ?? ""), html("strong", {}, name));
  return html("div", { class: "route" }, agent(sender), icon("handoff"), html("span", { class: "unseen" }, " to "), agent(receiver));
}

/** @param {import("../view.js").View} view */
async function draw(view) {
  const [limit, more] = paging(view, 50);
  /** @type {[{items: Message[], more: boolean}, {items: import("../types").Conversation[]}]} */
  const [handoffs, chats] = await Promise.all([list("/handoffs", limit), list("/conversations", MAX_CHATS)]);
  const buttons = (/** @type {Message} */ { sender, receiver, content, conversationId }) => {
    const chat = chats.items.find(({ id }) => id === conversationId);
    return [
      chat && html("a", { href: path`/console/chat/${chat.group_id}` + queryString({ thread: chat.thread }) }, "Open chat"),
      action("Read", () => dialog(`${sender} to ${receiver}`, html("pre", { class: "file", tabindex: 0 }, content))),
    ];
  };
  return [
    heading("Hand-offs", "Work that one agent passed to another. The server names the sender."),
    !handoffs.items.length ? empty("No hand-offs yet", "An agent can hand work only along the routes that it was given.")
      : table("Hand-offs", handoffs.items, ({ id }) => id, [
        { title: "Route", cell: route },
        { title: "Work", cell: (each) => [html("p", { class: "brief" }, each.content.slice(0, MAX_BRIEF)), each.untrusted && untrusted()] },
        { title: "When", class: "number wide", cell: (each) => when(each.timestamp) },
        { title: "", class: "number buttons", cell: buttons },
      ]),
    handoffs.more && more,
  ];
}

/** @type {import("../types").Page} */
export const page = {
  name: "handoffs",
  title: "Hand-offs",
  icon: "handoff",
  roles: ["owner", "full"],
  open: (view) => view.start(() => draw(view), 3),
};
