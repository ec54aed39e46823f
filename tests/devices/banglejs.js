// Runs the real watch app with a stand-in for the watch. Time passes only when standard input says so.
// Each line is a JSON list: ["accel", x, y, z] (which takes 40 ms), ["button", down], ["data", text],
// ["busy", milliseconds], ["charging", yes], ["radio", works] or ["disconnect"]. Each gets a line back: what
// was sent, the buzzes so far, and the screen. Whatever would stall or restart the watch ends the program.
const { EventEmitter } = require("node:events");
const fs = require("node:fs");
const vm = require("node:vm");

let now = 0, down = false, charging = false, buzzes = 0, screen = "", sent = "", range = 4;
let radio = true, fed = 0;
const timers = [];
const emitter = (members) => Object.assign(new EventEmitter(), members);
const g = new Proxy({}, {
  get: (_, name) => (text) => {
    if (name === "drawString") screen = text;
    return name.startsWith("get") ? 176 : g;
  },
});
const watch = {
  g,
  getTime: () => now / 1000,
  setInterval: (action, period) => timers.push({ action, period, due: period }),
  BTN1: { read: () => down },
  E: { getBattery: () => 60, hwRand: () => Math.floor(Math.random() * 2 ** 32) | 0, setConsole() {},
       kickWatchdog: () => (fed = now) },
  process: { memory: () => ({ tx: { used: sent.length / 2, total: 256 } }) },
  NRF: emitter({ setConnectionInterval() {} }),
  Bluetooth: emitter({ write: (bytes) => (sent += Buffer.from(bytes).toString("hex")) }),
  Bangle: emitter({
    accelWr: (register, value) => register === 0x18 && (range = 2 << ((value >> 3) & 3)),
    buzz: () => buzzes++,
    isCharging: () => charging,
    setOptions() {},
    setPollInterval() {},
  }),
};
vm.runInNewContext(fs.readFileSync(process.argv[2], "utf8"), watch);

// The firmware takes the sensor's 16 bits to span 4 g, whatever range has been set.
const reading = (value) => Math.min(Math.max(Math.round((value / range) * 32768), -32768), 32767) / 8192;
const actions = {
  accel(x, y, z) {
    watch.Bangle.emit("accel", { x: reading(x), y: reading(y), z: reading(z) });
    now += 40;
    if (!down) fed = now;
    if (now - fed > 5000) throw Error("the watchdog has restarted the watch");
    for (const timer of timers) for (; timer.due <= now; timer.due += timer.period) timer.action();
  },
  button: (value) => (down = value),
  busy: (milliseconds) => (now += milliseconds),
  radio: (works) => (radio = works),
  charging: (value) => (charging = value),
  data: (text) => watch.Bluetooth.emit("data", text),
  disconnect() {
    sent = "";
    watch.NRF.emit("disconnect");
  },
};
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [name, ...values] = JSON.parse(line);
  actions[name](...values);
  if (sent.length / 2 > 255) throw Error("a write has blocked");
  console.log(JSON.stringify({ sent: radio ? sent : "", buzzes, screen }));
  if (radio) sent = "";
});
