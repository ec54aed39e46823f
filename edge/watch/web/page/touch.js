// Nothing may move under a finger. There are two rules.
// While a finger is down, and for a moment after, the lists are not redrawn, so a second tap lands where the first did.
// A button that has just moved or appeared takes no press, so a finger that was already on its way does nothing.

const HOLD = 1000; // ms after a touch; a slow double tap takes about half of this
const LONGEST_HOLD = 4000; // so that a hand resting on the screen cannot keep an alarm's card away
const SETTLE = 700; // ms; longer than it takes to see a change and stop a finger

let holdUntil = 0, waitingSince = null, timer, pressBeganEarly = false;
const settling = new WeakMap();

export const isHeld = () => performance.now() < holdUntil;

// Calls `draw` now, or once the finger has gone.
export function whenUntouched(draw) {
  clearTimeout(timer);
  waitingSince ??= performance.now();
  if (isHeld() && performance.now() - waitingSince < LONGEST_HOLD) {
    timer = setTimeout(() => whenUntouched(draw), 100);
    return;
  }
  waitingSince = null;
  guarded(draw);
}

// Makes a change to the page, and disarms for a moment each button that it moved or revealed.
export function guarded(change) {
  const before = places();
  change();
  for (const [button, place] of places()) {
    if (before.get(button) === place) continue;
    button.ariaDisabled = "true";
    clearTimeout(settling.get(button));
    settling.set(button, setTimeout(() => (button.ariaDisabled = null), SETTLE));
  }
}

function places() {
  const boxes = [...document.querySelectorAll("button.acts")].map((button) => [button, button.getBoundingClientRect()]);
  return new Map(boxes.filter(([, box]) => box.width).map(([button, box]) => [button, `${Math.trunc(box.x)} ${Math.trunc(box.y)}`]));
}

const isDisarmed = (event) => Boolean(event.target.closest?.("[aria-disabled=true]"));

addEventListener("pointerdown", (event) => {
  holdUntil = Infinity;
  pressBeganEarly = isDisarmed(event);
}, true);
for (const type of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(type, () => (holdUntil = Math.min(holdUntil, performance.now() + HOLD)));
}
addEventListener("click", (event) => {
  if (isDisarmed(event) || (pressBeganEarly && event.detail)) event.stopPropagation();
}, true);
