const ARROWS = { left: "<", right: ">" };
const KEYS = { ArrowLeft: "left", ArrowRight: "right" };
const stimulus = document.getElementById("stimulus");

// Takes the answer while arrows are shown. Between trials, keys and clicks do nothing.
let answer = null;

addEventListener("keydown", (event) => KEYS[event.key] && !event.repeat && answer?.(KEYS[event.key], event.timeStamp));
addEventListener("click", (event) => event.target.value && answer?.(event.target.value, event.timeStamp));

async function runTrial(target, flank) {
  stimulus.textContent = "+";
  await new Promise((done) => setTimeout(done, proband.data.fixation));
  const shown = await new Promise(requestAnimationFrame);
  stimulus.textContent = [flank, flank, target, flank, flank].map((side) => ARROWS[side]).join("");
  const [response, time] = await new Promise((done) => (answer = (...given) => done(given)));
  answer = null;
  return { target, congruent: target === flank, response, correct: response === target, rt: Math.round(time - shown) };
}

async function run() {
  const { trials } = proband.data;
  // After a reload, go on with the first trial that has not been saved.
  const saved = await proband.saved();
  for (let index = saved.length; index < trials.length; index++) {
    proband.record({ trial: index + 1, ...(await runTrial(...trials[index])) });
  }
  proband.finish({ trials: trials.length });
}

run();
