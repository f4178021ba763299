import { call, list, path } from "../api.js";
import { html } from "../dom.js";
import { dollars } from "../format.js";
import { action, copyable, dialog } from "../parts/actions.js";
import { keyFields, keySettings } from "../parts/key-form.js";
import { badge, choice, empty, heading, paging, search, table, when } from "../parts/widgets.js";

/** @typedef {import("../types").Key} Key */
/** @typedef {import("../view.js").View} View */

const MAX_KEYS = 10000;

/** @param {View} view */
function create(view) {
  dialog("New key", keyFields({ project: view.me.project }), {
    verb: "Create",
    async submit(values) {
      const { name, secret } = await call("POST", "/keys", { body: keySettings(values) });
      dialog(`The key ${name}`, [html("p", {}, "Copy it now. It is not shown again."), copyable("Secret", secret)]);
      view.refresh();
    },
  });
}

/**
 * @param {View} view
 * @param {Key} key
 */
function buttons(view, key) {
  /** @type {(method: string, body?: object) => Promise<void>} */
  const send = (method, body) => call(method, path`/keys/${key.id}`, { body }).then(() => view.refresh());
  const edit = () => dialog(`Change ${key.name}`, keyFields(key),
    { verb: "Save", submit: (values) => send("PATCH", keySettings(values)) });
  const revoke = () => dialog(`Revoke ${key.name}?`,
    html("p", {}, "It stops working for good. Its sandboxes run on until their leases end.",
      key.id === view.me.id && " You are signed in with it."),
    { verb: "Revoke", danger: true, submit: () => send("DELETE") });
  return key.state !== "revoked" && [
    action("Change", edit),
    !key.id.startsWith("uid-") && action("Revoke", revoke, { class: "danger" }),
  ];
}

/** @param {Key} key */
function spending({ spent_today_micros: spent, daily_limit_micros: limit, reserved_micros: reserved }) {
  return [
    dollars(spent),
    limit !== null && [
      html("small", {}, ` of ${dollars(limit)}`),
      html("progress", { value: spent, max: limit || 1, title: `${dollars(reserved)} more is reserved` }),
    ],
  ];
}

/** @param {View} view */
async function draw(view) {
  const [state, states] = choice(view, "state", [["active", "Active"], ["ended", "Ended"]]);
  const [limit, more] = paging(view, 100);
  const text = view.parameter("q").trim().toLowerCase();
  /** @type {{items: Key[]}} */
  const { items } = await list("/keys", MAX_KEYS);
  const keys = items.filter((key) => (key.state === "active") === (state === "active")
    && `${key.name} ${key.project} ${key.id}`.toLowerCase().includes(text));
  const name = (/** @type {Key} */ key) => [
    html("strong", {}, key.name),
    key.id === view.me.id && html("span", { class: "chip" }, "you"),
    html("small", { class: "under" }, `${key.role} · ${key.project}`),
  ];
  return [
    heading("Keys", "Give each crew its own, with a daily limit.",
      html("a", { class: "button", href: "/console/login" }, "Approve a login"),
      action("New key", () => create(view), { class: "primary" })),
    html("div", { class: "row toolbar" }, states, search(view, "Filter by name or project")),
    !keys.length ? empty("No such keys", "Revoked and expired keys are under Ended.")
      : table("Keys", keys.slice(0, limit), ({ id }) => id, [
        { title: "Key", cell: name },
        { title: "State", class: "wide", cell: (key) => badge(key.state) },
        { title: "Spent today", cell: spending },
        { title: "Expires", class: "wide", cell: (key) => (key.expires_at ? when(key.expires_at) : "never") },
        { title: "", class: "number buttons", cell: (key) => buttons(view, key) },
      ]),
    keys.length > limit && more,
  ];
}

/** @type {import("../types").Page} */
export const page = {
  name: "keys",
  title: "Keys",
  icon: "key",
  roles: ["owner"],
  open: (view) => view.start(() => draw(view), 10),
};
