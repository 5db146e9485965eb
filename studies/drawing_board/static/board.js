const COLOURS = { 1: "#1d5fd1", 2: "#d55e00" };
const canvas = document.getElementById("board");
const note = document.getElementById("board-note");
const pen = Object.assign(canvas.getContext("2d"), { lineWidth: 5, lineCap: "round", lineJoin: "round" });

// Our own strokes are drawn at once, without waiting for the server.
const own = new Set();
let stroke = null;

function paint() {
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (const { member, points } of [...proband.data.strokes, ...own]) {
    pen.strokeStyle = COLOURS[member];
    pen.beginPath();
    for (const [x, y] of [points[0], ...points]) pen.lineTo(x, y);
    pen.stroke();
  }
}

function extend(event) {
  const onBoard = (offset, shown) => Math.round(canvas.width * Math.min(1, Math.max(0, offset / shown)));
  stroke.points.push([onBoard(event.offsetX, canvas.clientWidth), onBoard(event.offsetY, canvas.clientHeight)]);
  paint();
}

function begin(event) {
  own.add((stroke = { member: proband.data.member, points: [] }));
  extend(event);
}

async function send() {
  const sent = stroke;
  stroke = null;
  if (!sent) return;
  try {
    const { left } = await proband.act("draw", { points: sent.points });
    note.textContent = `Strokes left: ${left}`;
  } catch (refusal) {
    note.textContent = refusal.message;
    own.delete(sent);
    paint();
  }
}

canvas.addEventListener("pointerdown", (event) => {
  if (!event.isPrimary) return;
  canvas.setPointerCapture(event.pointerId);
  begin(event);
});

canvas.addEventListener("pointermove", (event) => {
  if (!stroke || !event.isPrimary) return;
  extend(event);
  if (stroke.points.length < proband.data.most_points) return;
  send();
  begin(event);
});

canvas.addEventListener("lostpointercapture", send);
document.addEventListener("proband:update", paint, { signal: proband.signal });
paint();
