// Where `sandpen login` sends the browser, with its code after the "#". Nothing is approved without a click.

import { call, get, path } from "../api.js";
import { html } from "../dom.js";
import { action, form } from "../parts/actions.js";
import { keyFields, keySettings } from "../parts/key-form.js";
import { empty, facts, field, problem, when } from "../parts/widgets.js";
import { navigate } from "../view.js";

/** @param {unknown} [error] */
function askForCode(error) {
  const input = html("input", { name: "code", required: true, autocomplete: "off", placeholder: "BCDF-GHJK" });
  return form(async ({ code }) => navigate(path`/console/login#${code}`),
    html("h1", {}, "Approve a login"),
    field("Code", input, "The one that sandpen login shows."),
    html("button", { class: "primary" }, "Continue"),
    error !== undefined && problem(error));
}

/** @param {import("../view.js").View} view */
function open(view) {
  const code = location.hash.slice(1).replace(/%20|[^\w-]/g, "");
  const route = path`/logins/${code}`;
  /** @type {(title: string, text: string) => void} */
  const finish = (title, text) => {
    history.replaceState(null, "", location.pathname);
    view.start(async () => empty(title, text), 0);
  };
  const approve = async (/** @type {Record<string, string>} */ values) => {
    const key = await call("POST", `${route}/approve`, { body: keySettings(values) });
    finish("Approved", `The terminal now gets the key ${key.name}. You can close this tab.`);
  };
  const deny = () => call("DELETE", route).then(() => finish("Denied", "No key was made."));
  const review = (/** @type {import("../types").Login} */ login) => form(approve,
    html("h1", {}, "Approve this login?"),
    html("p", { class: "code" }, login.code),
    html("p", {}, "Approve only if this code is on your own terminal, or its user has shown it to you."),
    facts([["Calls itself", login.name], ["From", login.address], ["Expires", when(login.expires_at)]]),
    keyFields({ name: login.name, project: view.me.project }),
    html("div", { class: "row end" }, action("Deny", deny), html("button", { class: "primary" }, "Approve")));

  view.start(async () =>
    html("div", { class: "card narrow" }, code ? await get(route).then(review, askForCode) : askForCode()), 0);
}

/** @type {import("../types").Page} */
export const page = { name: "login", title: "Approve a login", roles: ["owner"], open };
