proband.set("screen_width", window.innerWidth);
