// Requests to edgefuse watch, and the token that they need.

import { $, show } from "./dom.js";

const TIMEOUT = 9000; // ms; a live server answers a poll within two seconds, and a command within six
const SENDABLE = /^[ -~]+$/; // a browser refuses to put anything else in a header

let candidates = []; // tokens still to try, the likeliest first
let wrongToken = false;
let onToken = () => {};

// Resolves to the whole reply, as a blob.
export async function download(path, query = {}, { body, controller = new AbortController() } = {}) {
  const headers = { "Content-Type": "application/json" }, token = candidates[0] ?? localStorage.token;
  if (token && SENDABLE.test(token)) headers.Authorization = `Bearer ${token}`;
  const timer = setTimeout(() => controller.abort(), TIMEOUT);
  try {
    const options = { method: body ? "POST" : "GET", headers, body, signal: controller.signal };
    const reply = await fetch(`api/${path}?${new URLSearchParams(query)}`, options);
    if (!reply.ok) throw Object.assign(new Error(await reply.text()), { status: reply.status });
    // Only a token that has worked is kept, so that a bad link does not sign anybody out.
    if (token && token === candidates[0]) {
      localStorage.token = token;
      candidates = [];
    }
    return await reply.blob();
  } finally {
    clearTimeout(timer);
  }
}

export const request = async (path, query, options) => JSON.parse(await (await download(path, query, options)).text());
export const whyFailed = (error) => (error.status ? error.message : "edgefuse watch did not answer");

// Resolves when the device itself has said that the command is done.
export function command({ node, stream }, fields) {
  const by = localStorage.name?.trim() || "someone on the page";
  return request("command", { node, stream }, { body: JSON.stringify({ ...fields, by }) });
}

// Call after a refusal. Resolves when there is another token to try.
export async function findToken() {
  if (candidates.shift() !== undefined) {
    wrongToken = true;
    if (candidates.length || localStorage.token) return;
  }
  const hint = wrongToken || localStorage.token ? "That token was not right. A link may have been cut short." : "";
  show($("login-hint"), hint || "It is the one that edgefuse watch was given.");
  show($("link"), "Locked", "none");
  document.title = "Locked · edgefuse";
  $("login").hidden = false;
  $("token").focus();
  await new Promise((resolve) => (onToken = resolve));
  $("login").hidden = true;
}

// A link may carry the token after the #, which browsers never send. It is not a query: + is not a space there.
function takeLinkedToken() {
  const linked = location.hash.match(/^#token=(.*)/)?.[1];
  if (linked === undefined) return;
  candidates = [linked];
  try {
    candidates = [...new Set([decodeURIComponent(linked), linked])];
  } catch {
    // It has a % of its own.
  }
  history.replaceState(null, "", location.pathname);
  onToken();
}

takeLinkedToken();
addEventListener("hashchange", takeLinkedToken);
addEventListener("storage", ({ key }) => key === "token" && location.reload()); // another tab signed in or out
$("login").onsubmit = (event) => {
  event.preventDefault();
  candidates = [$("token").value.trim()];
  $("token").value = "";
  onToken();
};
$("sign-out").onclick = () => {
  localStorage.removeItem("token");
  location.reload();
};
