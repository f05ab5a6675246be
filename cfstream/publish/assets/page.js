"use strict";

// Draws each figure's JSON with plotly.js, in the colours of the style sheet.
(() => {
  // Charts are drawn before the browser lays out the paper, so their size there is fixed.
  const PRINT_SIZE = { width: 320, height: 210 };
  const STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -1e9, End: 1e9 };
  const AXIS = {
    fixedrange: true,
    automargin: true,
    zeroline: false,
    gridcolor: "--grid",
    linecolor: "--rule",
    showline: true,
    ticklabelstandoff: 4,
  };
  const LAYOUT = {
    margin: { l: 8, r: 12, t: 22, b: 8 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: "--muted", family: "--font" },
    hoverlabel: {
      bgcolor: "--card",
      bordercolor: "--muted",
      align: "left",
      font: { color: "--ink", family: "--font", size: 12 },
    },
    hovermode: "x",
    hoverdistance: -1,
    dragmode: false,
    showlegend: false,
  };

  const root = document.documentElement;
  const button = document.getElementById("theme");
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const charts = () => [...document.querySelectorAll(".chart")];
  const watched = new WeakSet();
  const drawn = new Set();
  let chosenDark = remembered();
  let printing = false;

  // A browser may refuse storage to a file, and the choice then lasts for this visit.
  function remembered(choice) {
    try {
      if (choice !== undefined) localStorage.setItem("cfstream-dark", choice);
      return JSON.parse(localStorage.getItem("cfstream-dark"));
    } catch {
      return choice ?? null;
    }
  }

  const isDark = () => chosenDark ?? prefersDark.matches;

  function themed(json) {
    const style = getComputedStyle(root);
    const lookUp = (_, value) =>
      typeof value === "string" && value.startsWith("--")
        ? style.getPropertyValue(value).trim()
        : value;
    return JSON.parse(json, lookUp);
  }

  function draw(chart) {
    const { data, layout } = themed(chart.nextElementSibling.textContent);
    const fontSize = printing ? 10 : 12;
    const axis = (own) => ({
      ...themed(JSON.stringify(AXIS)),
      ...own,
      title: { standoff: 8, font: { size: fontSize }, ...own.title },
    });
    const size = printing ? PRINT_SIZE : { width: chart.clientWidth, height: chart.clientHeight };
    const whole = { ...themed(JSON.stringify(LAYOUT)), ...layout, ...size };
    whole.font.size = fontSize;
    const crowded = size.width < 400 && layout.xaxis.type === "date";
    whole.xaxis = { nticks: crowded ? 4 : 6, tickangle: 0, ...axis(layout.xaxis) };
    whole.yaxis = { ...axis(layout.yaxis), showline: false };
    drawn.add(chart);
    Plotly.react(chart, data, whole, { displayModeBar: false });
  }

  function applyTheme() {
    root.dataset.theme = isDark() && !printing ? "dark" : "light";
    button.setAttribute("aria-pressed", isDark());
    (printing ? charts() : drawn).forEach(draw);
  }

  function readByKeyboard(chart) {
    const output = chart.parentElement.querySelector("output");
    let place = -1;
    chart.addEventListener("keydown", (event) => {
      if (!(event.key in STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      if (!drawn.has(chart)) draw(chart);
      const curveNumber = chart.data.length - 1;
      const readings = chart.data[curveNumber].text;
      if (!readings.length) return;
      place = Math.min(Math.max(place + STEPS[event.key], 0), readings.length - 1);
      output.textContent = readings[place].replaceAll("<br>", ". ");
      Plotly.Fx.hover(chart, [{ curveNumber, pointNumber: place }]);
    });
    chart.addEventListener("blur", () => drawn.has(chart) && Plotly.Fx.unhover(chart));
  }

  // With many monitors, a chart is drawn only as it nears the screen.
  const nearing = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting && !drawn.has(target)) draw(target);
      }
    },
    { rootMargin: "900px" },
  );
  const resized = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (!printing && drawn.has(target) && target.layout.width !== target.clientWidth) draw(target);
    }
  });

  function watchCharts() {
    for (const chart of drawn) {
      if (!chart.isConnected) drawn.delete(chart);
    }
    for (const chart of charts().filter((each) => !watched.has(each))) {
      watched.add(chart);
      readByKeyboard(chart);
      nearing.observe(chart);
      resized.observe(chart);
    }
  }

  watchCharts();
  addEventListener("chosen", watchCharts);
  button.hidden = false;
  button.addEventListener("click", () => {
    chosenDark = remembered(!isDark());
    applyTheme();
  });
  prefersDark.addEventListener("change", applyTheme);
  for (const name of ["beforeprint", "afterprint"]) {
    addEventListener(name, () => {
      printing = name === "beforeprint";
      for (const folded of document.querySelectorAll("details.printed")) folded.open = printing;
      applyTheme();
    });
  }
  applyTheme();
})();
