"use strict";

// plotly.js brings a style sheet for maps. The page draws none, and its security policy would
// refuse the sheet with an error in the console, so sheets that come with text are left out.
document.head.appendChild = (node) => {
  if (!(node instanceof HTMLStyleElement && node.textContent)) document.head.append(node);
  return node;
};
