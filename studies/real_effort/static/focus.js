document.querySelector("[name=count]").focus();
