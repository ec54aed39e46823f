// Sound, vibration, browser notifications and the screen's wake lock, as far as the browser allows each.
// Anything new chimes once. A critical alarm goes on sounding until it is answered, or silenced on this device.

import { $, show } from "./dom.js";

const REPEAT = 3000; // ms
const SIREN = [988, 740, 988, 740, 988, 740], CHIME = [659, 880]; // Hz
const NOTE = 0.22; // seconds
const NEEDS_HTTPS = "Not available: the browser allows this only over HTTPS. Start edgefuse watch with --https-file.";

const audio = window.AudioContext ? new AudioContext() : null;
if (navigator.audioSession) navigator.audioSession.type = "playback"; // or an iPhone's silent switch mutes it
let calls = new Map(), silenced = new Set(), wakeLock = null, lastSound = -Infinity;

// Android shows a notification only through a service worker.
const scriptUrl = (url) => window.trustedTypes?.createPolicy("worker", { createScriptURL: () => url }).createScriptURL("") ?? url;
let workerRefused = false;
const worker = navigator.serviceWorker?.register(scriptUrl("worker.js")).then(() => navigator.serviceWorker.ready, () => {
  workerRefused = true;
  showStatus();
});

const canSound = () => audio?.state === "running";
const ringing = () => [...calls.values()].filter((call) => call.insists && !silenced.has(call.key));

function play(notes) {
  if (navigator.userActivation?.hasBeenActive ?? true) navigator.vibrate?.(notes.map(() => 1000 * NOTE));
  if (!canSound()) return;
  lastSound = performance.now();
  notes.forEach((frequency, index) => {
    const start = audio.currentTime + index * NOTE;
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" }), volume = new GainNode(audio);
    volume.gain.setValueAtTime(0.9, start).exponentialRampToValueAtTime(0.1, start + NOTE);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + NOTE);
  });
}

function keepRinging() {
  if (ringing().length && performance.now() - lastSound > REPEAT - 100) play(SIREN);
}

export async function announce({ key, title, body, insists }) {
  play(insists ? SIREN : CHIME);
  if (window.Notification?.permission !== "granted") return;
  (await worker)?.showNotification(title, { body, tag: key, icon: "icon-192.png", requireInteraction: insists });
}

// `wanted` is everything that calls for attention now, the gravest first: { key, title, body, insists }.
export function attend(wanted) {
  const before = calls;
  calls = new Map(wanted.map((call) => [call.key, call]));
  silenced = new Set([...silenced].filter((key) => calls.has(key)));
  const fresh = wanted.find((call) => !before.has(call.key));
  if (fresh) announce(fresh);
  else keepRinging(); // a hidden tab's timers are slowed, but its polls are not
  const ended = [...before.keys()].filter((key) => !calls.has(key));
  if (ended.length) withdraw(ended);
  showStatus();
}

async function withdraw(keys) {
  for (const shown of (await (await worker)?.getNotifications?.()) ?? []) if (keys.includes(shown.tag)) shown.close();
}

async function holdScreen() {
  if (!localStorage.awake) await wakeLock?.release();
  else if (!document.hidden && (wakeLock?.released ?? true)) {
    wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
    wakeLock?.addEventListener("release", showStatus);
  }
  showStatus();
}

function showStatus() {
  const off = audio ? "Turn sound on" : "No sound here";
  show($("sound"), ...(!canSound() ? [off, "warn"] : ringing().length ? ["Silence", "bad"] : ["Sound is on", "none"]));
  show($("vibration-state"), navigator.vibrate ? "On, after a first tap, if this device can." : "Not available in this browser.");
  const permission = workerRefused ? "refused" : worker && window.Notification?.permission;
  const states = {
    granted: "On, while this page is open.",
    denied: "Blocked in the browser's settings for this site.",
    default: "Off.",
    refused: "Not available. This device may not trust the page's certificate.",
  };
  show($("notify-state"), states[permission] ?? (isSecureContext ? "Not available. On an iPhone, add this page to the home screen." : NEEDS_HTTPS));
  $("allow-notify").hidden = permission !== "default";
  $("awake").checked = Boolean(localStorage.awake);
  $("awake").disabled = !navigator.wakeLock;
  const awake = !localStorage.awake ? "" : wakeLock?.released === false ? "The screen stays on." : "The browser has refused, so the screen may sleep.";
  show($("awake-state"), navigator.wakeLock ? awake : isSecureContext ? "Not available in this browser." : NEEDS_HTTPS);
}

// A browser lets a page make sound only after a tap, and any tap will do.
let couldSound = false;
addEventListener("pointerdown", () => (couldSound = canSound()), true);
for (const type of ["pointerup", "keydown"]) addEventListener(type, () => audio?.resume(), true);
audio?.addEventListener("statechange", showStatus);

$("sound").onclick = async (event) => {
  if (ringing().length && (couldSound || !event.detail)) for (const { key } of ringing()) silenced.add(key);
  else await audio?.resume().then(() => play(ringing().length ? SIREN : CHIME));
  showStatus();
};
$("allow-notify").onclick = () => Notification.requestPermission().then(showStatus);
$("awake").onchange = ({ target }) => {
  localStorage.awake = target.checked ? "yes" : "";
  holdScreen();
};
document.addEventListener("visibilitychange", holdScreen); // the browser takes the lock back from a hidden page
setInterval(keepRinging, 500);
holdScreen();
