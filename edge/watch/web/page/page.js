// Follows the server with a long poll, and says plainly when what it shows is out of date.

import { act } from "./actions.js";
import { NO_PHONES, alertKey, openCard, pastCard } from "./alerts.js";
import { download, findToken, request, whyFailed } from "./api.js";
import { attend } from "./attention.js";
import { $, cardList, clock, concernText, count, sentence, show } from "./dom.js";
import { nodeRow, streamCard } from "./streams.js";
import { guarded, isHeld, whenUntouched } from "./touch.js";

const SEARCH_FROM = 5; // streams
const FIRST_STREAMS = 12, FIRST_PAST = 20, MOST_SHOWN = 1000; // a press of "Show more" doubles a list
const PINNED_FOR = 12000; // ms that answered cards keep their places, after the last answer
const CUT_OFF_AFTER = 30000; // ms without the server or the broker before the page makes a sound about it
const STALE_AFTER = 10000; // ms; a live server answers far sooner
const ALARMS = ["critical", "warning"];

let fleet = null, lost = false, lastHeard = null, lastLive = performance.now();
let poll = new AbortController();
const view = { search: "", only: "all", streams: FIRST_STREAMS, past: FIRST_PAST };
let onTop = [], pinned = new Set(), unpinTimer;

const isLive = () => !lost && !fleet?.problem;

// Gives up the poll that is waiting, and asks again with these changes to the view.
function askAgain(changes) {
  Object.assign(view, changes);
  poll.abort("query");
}

// An answered card stays where it is for a while, so that the next alarm does not slide under the finger.
function pin({ id }) {
  pinned.add(id);
  clearTimeout(unpinTimer);
  unpinTimer = setTimeout(() => pinned.clear(), PINNED_FOR);
}

function cardsOnTop() {
  const cards = fleet.open.filter(({ id }) => !pinned.has(id)), known = [...fleet.open, ...fleet.pinned, ...fleet.past];
  onTop.forEach((old, index) => {
    if (pinned.has(old.id)) cards.splice(index, 0, known.find((alert) => alertKey(alert) === alertKey(old)) ?? old);
  });
  return cards;
}

const showOpen = cardList($("open"), (alert) => openCard(alert, pin), alertKey);
const showPast = cardList($("past"), pastCard, alertKey);
const showStreams = cardList($("streams"), (stream) => streamCard(stream, pin), ({ node, stream }) => `${node}/${stream}`);
const showNodes = cardList($("nodes"), nodeRow, (node) => node.name);

// The one thing to know, what else there is, and its tone. A lost connection hides good news, but never an alarm.
function summary() {
  const [first, ...rest] = fleet?.banner ?? [];
  if (!isLive()) {
    const what = lost ? "Lost contact with edgefuse watch" : "No connection to the broker";
    const why = lost ? lastHeard && `Last heard at ${clock(lastHeard)}.` : `${sentence(fleet.problem)}.`;
    if (first?.colour === "bad" || ALARMS.includes(first?.condition)) {
      return [concernText(first), `${what}, so this may be out of date.`, first.colour];
    }
    return [what, ["New alerts cannot appear here.", why].filter(Boolean).join(" "), "warn"];
  }
  const total = fleet.counts.all, alarm = ALARMS.includes(first.condition) && fleet.open.find((alert) => alert.is_alarm);
  const names = fleet.streams.map(({ name }) => name);
  const hints = {
    ok: `Watching ${total < SEARCH_FROM && names.length === total ? new Intl.ListFormat("en-GB").format(names) : count(total, "stream")}`,
    muted: "Nobody is being told",
    checking: !total && "Streams appear when edgefuse run connects to this broker",
  };
  const others = alarm ? rest.filter(({ colour }) => colour === "bad" || colour === "warn") : rest;
  const lead = alarm ? alarm.news[0]?.replace(/\.$/, "") ?? "Waiting for someone to answer" : hints[first.condition];
  return [concernText(first), [lead, ...others.map(concernText)].filter(Boolean).join(" · "), first.colour];
}

function callsForAttention() {
  const alerts = [...(fleet?.open ?? []), ...(fleet?.newest_open ?? [])].map((alert) => {
    const asking = alert.wearer === "asking" && isLive() && !alert.offline;
    // News of the wearer makes it a new call, which sounds even if the alarm was silenced here.
    const key = `${alertKey(alert)} ${alert.wearer} ${alert.follow_up}`;
    return { key, title: alert.title, body: [...alert.news, alert.reason].join(" "), insists: alert.severity === "critical" && !asking };
  });
  const offline = fleet?.banner.find(({ condition }) => condition === "offline");
  const cutOff = !isLive() && performance.now() - lastLive > CUT_OFF_AFTER;
  return [
    ...alerts,
    offline && { key: "offline", title: concernText(offline), body: "" },
    cutOff && { key: "cut off", title: "edgefuse is not live", body: "New alerts cannot appear on the page." },
  ].filter(Boolean);
}

// A banner that changed its height, or a page that got shorter and so scrolled, would move every button.
function lockHeights(locked) {
  const height = (element) => (locked ? `${element.getBoundingClientRect().height}px` : "");
  $("summary").style.height = height($("summary"));
  document.body.style.minHeight = height(document.body);
}

function drawBanner() {
  const [headline, subline, tone] = summary();
  lockHeights(isHeld() || pinned.size);
  show($("headline"), headline);
  show($("subline"), subline);
  $("summary").dataset.tone = tone;
  show($("link"), ...(isLive() ? ["Live", "good"] : ["Not live", "warn"]));
  document.title = `${headline} · edgefuse`;
}

function drawLists() {
  const live = isLive();
  lockHeights(pinned.size);
  document.body.classList.toggle("stale", !live);
  if (!fleet) return;
  const context = { live, now: fleet.now, open: fleet.open, tests: fleet.tests, recipients: fleet.recipients };
  const total = fleet.counts.all, narrowed = view.search || view.only !== "all";

  onTop = cardsOnTop();
  showOpen(onTop, context);
  $("open-section").hidden = !onTop.length;
  const unseen = fleet.open_total - fleet.open.length;
  show($("more-open"), unseen ? `${count(unseen, "more alert")} will appear here as these are answered.` : "");

  showStreams(fleet.streams, context);
  $("finder").hidden = total < SEARCH_FROM && !narrowed;
  for (const button of $("filters").children) {
    button.ariaPressed = button.value === view.only;
    show(button.lastElementChild, fleet.counts[button.value].toLocaleString());
  }
  show($("no-streams"), fleet.matching ? "" : narrowed ? "No stream matches." : "None yet.");
  show($("more-streams"), `Show more (${fleet.streams.length.toLocaleString()} of ${fleet.matching.toLocaleString()} shown)`);
  $("more-streams").hidden = fleet.streams.length === fleet.matching;
  $("more-streams").disabled = view.streams === MOST_SHOWN;

  showPast(fleet.past.filter((past) => !onTop.some(({ id }) => id === past.id)), context);
  const nothing = view.search ? "No past alert matches the search." : "No past alert is on record.";
  show($("no-past"), fleet.past_total || !live ? "" : nothing);
  $("more-past").hidden = fleet.past.length === fleet.past_total;
  $("export").hidden = !fleet.past_total && !fleet.open_total;

  const muted = fleet.streams.filter((stream) => stream.muted_until && !stream.offline);
  $("unmute").hidden = !live || fleet.counts.muted !== 1 || muted.length !== 1 || fleet.banner[0].condition !== "muted";
  $("unmute").onclick = () => act($("unmute"), $("unmute-result"), muted[0], { command: "unmute" });
  $("to-alarms").hidden = !fleet.open.length || !$("unmute").hidden;

  showNodes(fleet.nodes, context);
  $("nodes-section").hidden = !fleet.nodes.length;
  show($("ignored"), fleet.ignored ? `${count(fleet.ignored, "message")} ignored: malformed, too large or too many` : "");
  show($("phones-state"), fleet.recipients.length ? `Alerts go to ${fleet.recipients.join(", ")}.` : NO_PHONES);
  $("sign-out").hidden = !localStorage.token;
}

$("search").oninput = () => askAgain({ search: $("search").value.trim() });
$("filters").onclick = ({ target }) => askAgain({ only: target.closest("button")?.value ?? view.only });
$("more-streams").onclick = () => askAgain({ streams: Math.min(MOST_SHOWN, 2 * view.streams) });
$("more-past").onclick = () => askAgain({ past: Math.min(MOST_SHOWN, 2 * view.past) });
$("to-alarms").onclick = () => guarded(() => scrollTo(0, 0));
$("name").value = localStorage.name ?? "";
$("name").oninput = () => (localStorage.name = $("name").value);
$("open-settings").onclick = () => $("settings").showModal();
$("close-settings").onclick = () => $("settings").close();
$("export").onclick = async () => {
  try {
    const href = URL.createObjectURL(await download("history.csv"));
    Object.assign(document.createElement("a"), { href, download: "edgefuse-history.csv" }).click();
    show($("export-result"), "");
  } catch (error) {
    show($("export-result"), `The export failed: ${whyFailed(error)}.`, "bad");
  }
};
// The button that leads back to the alarms is needed only once they have scrolled away.
new IntersectionObserver((changes) => document.body.classList.toggle("scrolled", !changes.at(-1).isIntersecting)).observe($("top"));
// A phone freezes a page in its pocket. What the page knew then must not pass for news when it wakes.
document.addEventListener("visibilitychange", () => {
  if (document.hidden || !lastHeard || Date.now() - lastHeard < STALE_AFTER || !$("login").hidden) return;
  lost = true;
  guarded(drawBanner);
  guarded(drawLists);
  askAgain();
});

let asked = null; // the query that `fleet` answers; only for the same one may the server wait for news
for (;;) {
  const query = { ...view, pinned: [...pinned].join(" ") };
  const after = JSON.stringify(query) === asked ? { after: fleet.version } : {};
  poll = new AbortController();
  try {
    fleet = await request("fleet", { ...query, ...after }, { controller: poll });
    asked = JSON.stringify(query);
    lost = false;
    lastHeard = Date.now();
  } catch (error) {
    asked = null;
    if (error.status === 401) await findToken();
    if (error.status === 401 || poll.signal.reason === "query") continue;
    lost = true;
  }
  if (isLive()) lastLive = performance.now();
  guarded(drawBanner);
  attend(callsForAttention());
  whenUntouched(drawLists);
  if (lost) await new Promise((resolve) => setTimeout(resolve, 1000));
}
