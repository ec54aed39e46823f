// A stream's card, and a node's row.

import { act, confirmMute } from "./actions.js";
import { NO_PHONES, deliveryText } from "./alerts.js";
import { announce } from "./attention.js";
import { clock, concernText, fromTemplate, sentence, show } from "./dom.js";
import { duration, standingPlots, tracePlot } from "./plots.js";
import { guarded } from "./touch.js";

const SHORTEST_TRACE = 60, LONGEST_TRACE = 3600; // seconds
const TEST_SHOWN_FOR = 120000; // ms
const NOT_KNOWN = ["Not known", "none"];
const PRESENCES = { online: ["Online", "good"], checking: ["Checking", "none"], silent: ["Not answering", "warn"], offline: ["Offline", "warn"] };

function plainLines(stream) {
  const alarms = stream.open_alarms > 1 ? `${stream.open_alarms} alarms have not been answered` : `${stream.alarm}, not answered`;
  const lines = [stream.alarm && alarms, ...stream.concerns.map(concernText)];
  if (stream.offline) return [...lines, `Its device, ${stream.node}, is offline`];
  return [
    ...lines,
    stream.muted_until && stream.muted_by && `Muted by ${stream.muted_by}`,
    ...stream.notes.map(sentence),
    stream.band_battery !== null && `${sentence(stream.device)} battery ${stream.band_battery}%`,
    stream.label && `Now: ${stream.label}`,
  ];
}

export function streamCard(first, onAnswer) {
  const card = fromTemplate("stream-card");
  let latest = first, listed = [], tested = null, test, drawnStanding;
  const isOurs = ({ node, stream }) => node === first.node && stream === first.stream;
  const send = (button, fields) => act(button, card.result, first, fields);

  // Only the alarms whose cards are on the page, so that none is closed unseen.
  card.acknowledge.onclick = () => {
    listed.forEach(onAnswer);
    send(card.acknowledge, { command: "acknowledge", ids: listed.map(({ id }) => id) });
  };
  card.checked.onclick = () => send(card.checked, { command: "acknowledge" });
  card.unmute.onclick = () => send(card.unmute, { command: "unmute" });
  card.mute.onclick = async () => {
    const seconds = await confirmMute(latest.name);
    if (seconds) send(card.mute, { command: "mute", seconds });
  };
  card.test.onclick = () => {
    tested = { after: test?.id, at: performance.now(), arrived: false };
    send(card.test, { command: "test" });
  };

  function drawStanding() {
    const standing = JSON.stringify(latest.standing);
    if (!card.cells.open || standing === drawnStanding) return;
    drawnStanding = standing;
    card.standing.replaceChildren(...standingPlots(latest.standing));
  }
  card.cells.ontoggle = () => guarded(drawStanding);

  // A test is shown under the button that asked for it.
  function showTest(recipients) {
    card.tested.hidden = !tested || !test || test.id === tested.after || performance.now() - tested.at > TEST_SHOWN_FOR;
    if (card.tested.hidden) return;
    show(card.arrived, `Test alert arrived at ${clock(test.time)}`);
    show(card.delivery, ...(recipients.length ? deliveryText(test.delivery) : [NO_PHONES, "warn"]));
    if (tested.arrived) return;
    tested.arrived = true;
    card.tested.scrollIntoView({ block: "nearest" });
    announce({ key: test.id, title: test.title, body: test.reason });
  }

  function showTrace({ trace, threshold, score }, now) {
    const span = Math.min(LONGEST_TRACE, Math.max(SHORTEST_TRACE, now - trace[0]));
    card.trace.replaceChildren(tracePlot(trace, threshold, now - span, now));
    show(card.span, `Last ${duration(span)}`);
    const limit = threshold === null ? "" : `, alerts at ${threshold.toFixed(2)}`;
    show(card.score, score === null ? "Not scoring" : `Score ${score.toFixed(2)}${limit}`);
  }

  function update(stream, { live, now, open, tests, recipients }) {
    latest = stream;
    listed = open.filter((alert) => alert.is_alarm && isOurs(alert));
    const [word, tone] = live || stream.colour !== "good" ? [stream.word, stream.colour] : NOT_KNOWN;
    show(card.name, stream.name);
    show(card.source, stream.display_name ? `${stream.node}/${stream.stream}` : "");
    show(card.condition, word, tone);
    card.root.dataset.tone = tone;
    show(card.detail, plainLines(stream).filter(Boolean).join("\n"));
    card.cause.hidden = !stream.fault || stream.offline;
    show(card.fault, sentence(stream.fault ?? ""));
    card.cells.hidden = !stream.standing;
    drawStanding();
    card.trace.hidden = card.scale.hidden = !stream.trace.length || stream.offline;
    if (stream.trace.length && live) showTrace(stream, now);
    card.acknowledge.hidden = listed.length < 2;
    show(card.acknowledge, `Acknowledge ${listed.length} alarms`);
    card.checked.hidden = stream.fault_code !== "state_lost" || stream.open_alarms > 0;
    card.mute.hidden = Boolean(stream.muted_until);
    card.unmute.hidden = !stream.muted_until;
    for (const button of card.root.querySelectorAll("button")) button.disabled = !live || stream.offline;
    test = tests.find(isOurs);
    showTest(recipients);
  }
  return { root: card.root, update };
}

export function nodeRow({ name }) {
  const row = fromTemplate("node-row");
  show(row.name, name);
  function update({ presence, counters }, { live }) {
    show(row.status, ...(live ? PRESENCES[presence] : NOT_KNOWN));
    show(row.keys, Object.keys(counters).join("\n") || "No counters yet");
    show(row.values, Object.values(counters).map((value) => value.toLocaleString()).join("\n"));
  }
  return { root: row.root, update };
}
