import { call, get, list, path, queryString } from "../api.js";
import { html } from "../dom.js";
import { action, dialog } from "../parts/actions.js";
import { composer } from "../parts/composer.js";
import { Transcript } from "../parts/transcript.js";
import { advice, avatar, empty, field, heading, search } from "../parts/widgets.js";
import { navigate } from "../view.js";

/** @typedef {import("../types").Group} Group */
/** @typedef {import("../types").Conversation} Conversation */
/** @typedef {import("../view.js").View} View */

const MAIN = "main";
const MAX_GROUPS = 1000;
const MAX_THREADS = 50;
const MAX_REQUESTS = 3;

/** @type {(group: string, thread?: string) => string} */
const address = (group, thread = MAIN) => path`/console/chat/${group}` + queryString({ thread: thread === MAIN ? "" : thread });

/** @returns {Promise<Group[]>} channels first */
async function listGroups() {
  const lists = await Promise.all(["/channels", "/agents"].map((route) => list(route, MAX_GROUPS)));
  return lists.flatMap(({ items }) => items.sort((a, b) => a.name.localeCompare(b.name)));
}

/**
 * @param {View} view
 * @param {Group[]} groups
 * @param {Group} current
 */
function directory(view, groups, current) {
  const text = view.parameter("q").trim().toLowerCase();
  const link = (/** @type {Group} */ group) =>
    html("a", { href: address(group.id), "data-key": group.id, "aria-current": group.id === current.id && "page" },
      avatar(group.name, Boolean(group.members)),
      html("span", {}, group.name, group.project !== view.me.project && html("small", { class: "under" }, group.project)));
  const section = (/** @type {string} */ title, /** @type {boolean} */ channels) => {
    const found = groups.filter(({ name, members }) => Boolean(members) === channels && name.toLowerCase().includes(text));
    return found.length > 0 && html("div", { "data-key": title }, html("h3", {}, title), found.map(link));
  };
  return html("nav", { class: "directory", "data-key": "directory", "aria-label": "Agents and channels" },
    search(view, "Filter"), section("Channels", true), section("Agents", false));
}

/**
 * @param {Group} group
 * @param {Group[]} agents those that take part
 */
function describe({ members, provider, model, tools = [], hands_to = [] }, agents) {
  if (!members) {
    return [[provider, model].filter(Boolean).join(" "), tools.join(", "), hands_to.length && `hands to ${hands_to.join(", ")}`]
      .filter(Boolean).join(" · ");
  }
  return members.map(({ agent, agent_id, engage }) =>
    `@${agents.find(({ id }) => id === agent_id)?.handle ?? agent} (${engage})`).join(" · ");
}

/**
 * @param {Group} group
 * @param {string} thread
 * @param {Conversation} [chat]
 */
function buttons(group, thread, chat) {
  const input = () => html("input", { name: "thread", required: true, autocomplete: "off", pattern: "[A-Za-z0-9._\\-]{1,63}" });
  const start = () => dialog("New thread", field("Name", input(), "Letters, digits, dots and dashes. It starts with no history or files."),
    { verb: "Start", submit: async (values) => navigate(address(group.id, values.thread)) });
  const remove = (/** @type {string} */ id) => dialog(`Delete the thread ${thread}?`,
    html("p", {}, "Its messages, and the agents' histories and files in it, are destroyed."),
    { verb: "Delete", danger: true, submit: () => call("DELETE", path`/conversations/${id}`).then(() => navigate(address(group.id))) });
  return [action("New thread", start), chat && action("Delete thread", () => remove(chat.id), { class: "danger" })];
}

/**
 * What keeps these agents from going on.
 * @param {Group[]} agents
 * @param {import("../types").Approval[]} pending
 */
function banners(agents, pending) {
  const warnings = agents.flatMap(({ name, warnings = [] }) => warnings.map(({ message, hint }) =>
    html("div", { class: "banner warn" },
      html("div", {}, html("strong", {}, agents.length > 1 && `${name}: `, message), html("p", {}, advice(hint))))));
  const requests = pending.filter(({ agent_id }) => agents.some(({ id }) => id === agent_id)).slice(0, MAX_REQUESTS)
    .map(({ id, summary }) => html("div", { class: "banner calm", "data-key": id },
      html("div", {}, html("strong", {}, "Waiting for approval"), html("p", { class: "brief" }, summary)),
      html("a", { class: "button", href: path`/console/approvals/${id}` }, "Review")));
  return html("div", { class: "banners" }, requests, warnings);
}

/** @param {View} view */
function open(view) {
  const thread = view.parameter("thread") || MAIN;
  let wanted = view.segments[0] && decodeURIComponent(view.segments[0]);
  /** @type {Element[] | undefined} */
  let talk;

  view.start(async () => {
    const groups = await listGroups();
    if (!wanted && !groups.length) {
      return [heading("Chat", "Talk to sealed agents, one at a time or in a channel."),
        empty("No agents yet", "Declare one, and it appears here.", "sandpen agent create --name Echo --provider mock --yes")];
    }
    wanted ||= (groups.find(({ project }) => project === view.me.project) ?? groups[0]).id;
    /** @type {Group} */
    const group = groups.find(({ id }) => id === wanted)
      ?? await get(path`/channels/${wanted}`).catch(() => get(path`/agents/${wanted}`));
    wanted = group.id;
    /** @type {[{items: Conversation[]}, {items: import("../types").Approval[]}]} */
    const [chats, pending] = await Promise.all(
      [list("/conversations", MAX_THREADS, { group: group.id }), list("/approvals", 100, { state: "pending" })]);
    if (!talk) {
      const transcript = new Transcript(view, group.id, thread);
      talk = [transcript.element, composer(group, thread, () => transcript.scrollToEnd())];
    }
    const agents = group.members ? groups.filter(({ id }) => group.members?.some(({ agent_id }) => agent_id === id)) : [group];
    const threads = [...new Set([MAIN, ...chats.items.map((chat) => chat.thread).reverse(), thread])].map((name) =>
      html("a", { href: address(group.id, name), "data-key": name, "aria-current": name === thread && "page" }, name));
    return [
      directory(view, groups, group),
      html("div", { class: "about", "data-key": "about" },
        heading(group.name, describe(group, agents), buttons(group, thread, chats.items.find((chat) => chat.thread === thread))),
        html("nav", { class: "tabs", "aria-label": "Threads" }, threads),
        banners(agents, pending.items)),
      talk,
    ];
  }, 10);
}

/** @type {import("../types").Page} */
export const page = { name: "chat", title: "Chat", icon: "chat", roles: ["owner", "full"], open };

/** @type {import("../types").Page} */
export const groupPage = { ...page, hasId: true, icon: undefined };
