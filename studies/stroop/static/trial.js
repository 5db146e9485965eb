// One trial: a fixation cross, the word, and the time until the first response.

const { signal, data } = proband;
const stage = document.getElementById("stage");
const buttons = [...document.querySelectorAll("button[name=response]")];
let onset = null;
let response = null;

setTimeout(() => {
  // The frame's own time is the nearest that a page can know to when the word appears.
  requestAnimationFrame((frame) => {
    stage.classList.add("shown");
    onset = frame;
  });
}, data.fixation);

function respond(button, time) {
  if (onset === null || response) return;
  response = button;
  proband.set("rt", Math.max(0, Math.round(time - onset)));
}

for (const button of buttons) {
  // A click ends when the finger lifts. The response is when it comes down.
  let pressed = null;
  button.addEventListener("pointerdown", (event) => (pressed = event.timeStamp));
  button.addEventListener("click", (event) => {
    respond(button, pressed ?? event.timeStamp);
    if (response !== button) event.preventDefault();
  });
}

document.addEventListener(
  "keydown",
  (event) => {
    const button = buttons.find((candidate) => candidate.value[0] === event.key.toLowerCase());
    if (button && !event.repeat && !event.ctrlKey && !event.metaKey) {
      respond(button, event.timeStamp);
      button.click();
    }
  },
  { signal },
);
