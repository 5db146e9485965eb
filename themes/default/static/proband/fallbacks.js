// Supplies the two functions that Safari lacks before version 16.

HTMLFormElement.prototype.requestSubmit ??= function (submitter) {
  if (submitter) return submitter.click();
  this.dispatchEvent(new Event("submit", { bubbles: true, cancelable: true }));
};

AbortSignal.timeout ??= (milliseconds) => {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), milliseconds);
  return controller.signal;
};
