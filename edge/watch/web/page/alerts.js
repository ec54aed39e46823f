// An alert's card: whole while it needs an answer, and folded in the history.

import { act } from "./actions.js";
import { request, whyFailed } from "./api.js";
import { clock, element, fromTemplate, sentence, show } from "./dom.js";
import { clipPlots, standingPlots } from "./plots.js";
import { guarded } from "./touch.js";

const TONES = { critical: "bad", warning: "warn", info: "busy" };
const fixed = (value) => value?.toFixed(2) ?? "";
const outcomeText = (alert) => alert.outcome + (alert.answered_at && !alert.test ? ` (${clock(alert.answered_at)})` : "");

export const NO_PHONES = "This edgefuse watch sends nothing to phones.";
export const alertKey = ({ node, stream, id }) => `${node}/${stream}/${id}`;

// What became of the messages to phones, and its tone.
export function deliveryText({ failing, sending, sent }) {
  const parts = [
    failing && `Not delivered to ${failing.join(", ")}. Still trying.`,
    sending && `Sending to ${sending.join(", ")}…`,
    sent && `Sent to ${sent.join(", ")}.`,
  ];
  return [parts.filter(Boolean).join(" "), failing ? "bad" : "none"];
}

function voteRow({ name, probability, weight }) {
  const row = fromTemplate("vote-row");
  show(row.name, name);
  show(row.probability, weight === 0 ? "–" : fixed(probability)); // a member without weight has abstained
  show(row.weight, fixed(weight));
  row.bar.style.width = `${weight === 0 ? 0 : 100 * Math.min(1, Math.max(0, probability))}%`;
  return row.root;
}

// The reason, the buttons and the evidence. `onAnswer` is told of a press before the command is sent.
function alertBody(first, onAnswer) {
  const body = fromTemplate("alert-body"), { node, stream, id } = first;
  const answers = { acknowledge: { command: "acknowledge" }, real: { command: "mark", real: true }, false: { command: "mark", real: false } };
  for (const [name, fields] of Object.entries(answers)) {
    body[name].onclick = () => {
      onAnswer?.(first);
      act(body[name], body.result, first, { id, ...fields });
    };
  }

  let latest = first, clipAsked = false, membersDrawn = -1;
  async function plot() {
    if (clipAsked || !latest.clip || !body.evidence.open) return;
    clipAsked = true;
    const failed = (error) => [element("p", "quiet", `The signal could not be fetched: ${whyFailed(error)}.`)];
    const plots = await request("clip", { node, stream, id }).then((clip) => clipPlots(clip, latest.cells), failed);
    guarded(() => body.plots.replaceChildren(...plots));
  }
  body.evidence.ontoggle = () => {
    clipAsked &&= Boolean(body.plots.querySelector("svg")); // opening it again tries again
    plot();
  };

  function update(alert, { live, recipients }) {
    latest = alert;
    const members = alert.members ?? [];
    show(alert.fault_code ? body.fault : body.reason, sentence(alert.reason ?? ""));
    body.cause.hidden = !alert.fault_code;
    show(body.news, alert.news.join(" "));
    const [delivery, tone] = deliveryText(alert.delivery);
    const phonesWait = alert.open && alert.wearer === "asking" && recipients.length;
    show(body.delivery, delivery || (phonesWait ? `Phones are told if there is no answer within ${alert.ask_seconds} s.` : ""), tone);
    if (members.length !== membersDrawn) {
      membersDrawn = members.length;
      const totals = [{ name: "Score", probability: alert.score }, { name: "Threshold", probability: alert.threshold }];
      body.members.replaceChildren(...members.map(voteRow));
      body.fused.replaceChildren(...totals.filter((row) => row.probability !== null).map(voteRow));
    }
    if (!body.standing.firstChild) body.standing.append(...standingPlots(alert.standing, alert.cells));
    body.acknowledge.hidden = !onAnswer;
    body.marks.hidden = !alert.is_alarm || (!alert.clip && alert.real === null);
    body.actions.hidden = body.acknowledge.hidden && body.marks.hidden;
    body.real.ariaPressed = alert.real === true;
    body.false.ariaPressed = alert.real === false;
    body.real.disabled = body.false.disabled = !live || alert.offline;
    body.acknowledge.disabled = !live || alert.offline || !alert.open;
    body.votes.hidden = alert.score === null;
    body.plots.hidden = !alert.clip && !clipAsked;
    body.evidence.hidden = body.plots.hidden && body.votes.hidden;
    show(body.summary, body.votes.hidden ? "Signal" : body.plots.hidden ? "Votes" : "Signal and votes");
    if (live) plot();
  }
  return { ...body, update };
}

export function openCard(first, onAnswer) {
  const card = fromTemplate("open-card"), body = alertBody(first, onAnswer);
  card.root.append(body.root);
  // On a phone the evidence would push the next alarm out of sight.
  let unfold = matchMedia("(min-width: 52rem)").matches;
  function update(alert, context) {
    const tone = alert.open ? TONES[alert.severity] : "none";
    const waiting = alert.offline ? "Unanswered, and its device is offline" : "Needs an answer";
    show(card.title, alert.title);
    show(card.time, clock(alert.time));
    show(card.status, alert.open ? waiting : outcomeText(alert), alert.open ? tone : alert.unanswered ? "warn" : "good");
    card.root.dataset.tone = tone;
    if (unfold) body.evidence.open = context.index === 0;
    unfold = false;
    body.update(alert, context);
  }
  return { root: card.root, update };
}

export function pastCard(first) {
  const card = fromTemplate("past-card");
  let body, latest;
  const fill = () => {
    if (card.root.open && !body) {
      body = alertBody(first);
      card.root.append(body.root);
    }
    body?.update(...latest);
  };
  card.root.ontoggle = () => guarded(fill);
  function update(alert, context) {
    latest = [alert, context];
    const undelivered = alert.delivery.failing ? ". Not delivered to every phone" : "";
    show(card.title, alert.title);
    show(card.time, clock(alert.time));
    show(card.status, outcomeText(alert) + undelivered, undelivered ? "bad" : alert.unanswered ? "warn" : "none");
    fill();
  }
  return { root: card.root, update };
}
