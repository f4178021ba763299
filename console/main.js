// The frame around the pages, and the choice of page. To add one, write its module and list it here.

import * as api from "./api.js";
import { html, show } from "./dom.js";
import { page as approval } from "./pages/approval.js";
import { page as approvals } from "./pages/approvals.js";
import { page as audit } from "./pages/audit.js";
import { groupPage as chatWithGroup, page as chat } from "./pages/chat.js";
import { page as handoffs } from "./pages/handoffs.js";
import { page as keys } from "./pages/keys.js";
import { page as login } from "./pages/login.js";
import { page as outcomes } from "./pages/outcomes.js";
import { page as sandbox } from "./pages/sandbox.js";
import { page as sandboxes } from "./pages/sandboxes.js";
import { page as usage } from "./pages/usage.js";
import { action, notices } from "./parts/actions.js";
import { icon, logo } from "./parts/icons.js";
import { signIn } from "./parts/sign-in.js";
import { empty, problem } from "./parts/widgets.js";
import { navigate, View } from "./view.js";

const PAGES = [sandboxes, sandbox, chat, chatWithGroup, handoffs, approvals, approval, outcomes, audit, usage, keys, login];
const THEME = "sandpen.theme.1";
const COUNT_MS = 3000;

const sidebar = html("header", { class: "sidebar" });
const main = html("main", { tabindex: -1 });

/** @type {import("./types").Key | null} */
let me = null;
/** @type {View | null} */
let view = null;
/** @type {Map<import("./types").Page, string>} */
const counts = new Map();

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? systemTheme();
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (theme === systemTheme()) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, theme);
  applyTheme();
}

/** @param {import("./types").Key} key */
const offeredTo = (key) => PAGES.filter((page) => page.icon && page.roles.includes(key.role));

/**
 * The page's name and its segments. With none, it is the first page that the key is offered.
 * @param {import("./types").Key} key
 */
function whereabouts(key) {
  const [name = offeredTo(key)[0].name, ...segments] = location.pathname.split("/").filter(Boolean).slice(1);
  return { name, segments };
}

/** @param {import("./types").Key} key */
function drawSidebar(key) {
  const current = whereabouts(key).name;
  const links = offeredTo(key).map((page) =>
    html("a", { href: `/console/${page.name}`, "aria-current": page.name === current && "page" },
      page.icon && icon(page.icon), page.title,
      counts.get(page) && html("span", { class: "count", title: "Pending" }, counts.get(page))));
  show(sidebar,
    html("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content"),
    html("a", { class: "brand", href: "/console/" }, logo(), "Sandpen"),
    html("nav", { "aria-label": "Pages" }, links),
    html("div", { class: "account" },
      html("div", { class: "who" }, html("strong", {}, key.name), html("small", {}, `${key.role} · ${key.project}`)),
      html("button", { class: "quiet", "aria-label": "Switch theme", title: "Switch theme", onclick: switchTheme },
        icon("theme")),
      action(icon("leave"), api.signOut, { class: "quiet", "aria-label": "Sign out", title: "Sign out" })));
}

/** A count that cannot be had is left out. The page in view says what is wrong. */
async function recount() {
  if (!me || document.hidden) return;
  for (const page of offeredTo(me)) if (page.count) counts.set(page, await page.count().catch(() => ""));
  if (me) drawSidebar(me);
}

async function keepCounting() {
  await recount();
  setTimeout(keepCounting, COUNT_MS);
}

function route() {
  if (!me) return;
  const { name, segments } = whereabouts(me);
  const page = PAGES.find((each) => each.name === name && Boolean(each.hasId) === segments.length > 0);
  view?.close();
  view = null;
  drawSidebar(me);
  document.title = `${page?.title ?? "Not found"} · Sandpen`;
  if (!page) {
    main.replaceChildren(empty("There is no such page", html("a", { href: "/console/" }, `Go to the ${offeredTo(me)[0].name}`)));
  } else if (!page.roles.includes(me.role)) {
    main.replaceChildren(empty("This key cannot open this page",
      `Its role is ${me.role}. Sign in with one whose role is ${page.roles.join(" or ")}.`));
  } else {
    view = new View(main, me, segments);
    page.open(view);
  }
}

/** @param {unknown} [error] */
function askToSignIn(error) {
  view?.close();
  me = view = null;
  counts.clear();
  document.title = "Sign in · Sandpen";
  document.body.replaceChildren(signIn(start, error));
  document.querySelector("input")?.focus();
}

async function start() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  try {
    if (ticket) {
      history.replaceState(null, "", location.pathname + location.search);
      await api.signInWithTicket(ticket).catch((error) => {
        if (!api.hasSession()) throw error;
      });
    }
    if (!api.hasSession()) return askToSignIn();
    me = await api.get("/me");
  } catch (error) {
    if (!api.hasSession()) return askToSignIn(error);
    return document.body.replaceChildren(html("main", { class: "alone" }, problem(error, start)));
  }
  document.body.replaceChildren(html("div", { class: "frame" }, sidebar, main), notices);
  route();
  recount();
}

addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  const plain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!link || !plain || !link.getAttribute("href")?.startsWith("/console/")) return;
  event.preventDefault();
  navigate(link.href);
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
  if (event.key !== "/" || typing || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});
addEventListener("popstate", () => (location.hash.startsWith("#ticket=") ? start() : route()));
api.session.addEventListener("end", () => askToSignIn());
systemIsDark.addEventListener("change", applyTheme);
applyTheme();
keepCounting();
start();
