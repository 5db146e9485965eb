// Tells someone whose browser is too old, and takes the Start button away. Such a browser must be able
// to read this file, so it is written in the JavaScript of 2009.

(function () {
  var script = document.querySelector("script[data-old-browser]");
  // These are the newest features that the theme needs. A browser that has them has all the others.
  var works =
    window.BroadcastChannel &&
    "inert" in document.documentElement &&
    window.CSS &&
    CSS.supports("selector(:has(a))");
  if (works || document.getElementById("outdated")) return;

  var message = document.createElement("p");
  message.id = message.className = "outdated";
  message.setAttribute("role", "alert");
  message.textContent = script.getAttribute("data-old-browser");
  var key = document.querySelector("input[name=_key]");
  var start = !document.getElementById("screen") && key && key.form;
  if (start) {
    start.parentNode.replaceChild(message, start);
  } else {
    document.body.insertBefore(message, document.body.firstChild);
  }
})();
