"use strict";

// The reader's choice of a period and a segment. Each lives in the URL, so that it can be shared.
(() => {
  const wanted = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

  // Every choice but the first one shown waits in a template beside it.
  function show(article, kind, name) {
    const shown = article.querySelector(`[data-choice="${kind}"]`);
    const templates = [...article.querySelectorAll(`template[data-kind="${kind}"]`)];
    const template = templates.find((each) => each.dataset.name === name);
    if (!template || shown.dataset.name === name) return;
    shown.replaceChildren(template.content.cloneNode(true));
    shown.dataset.name = article.querySelector(`select[name="${kind}"]`).value = name;
  }

  function follow() {
    const choice = wanted();
    const articles = [...document.querySelectorAll("article")];
    const article = articles.find((each) => each.dataset.name === choice.get("monitor"));
    if (!article) return;
    for (const select of article.querySelectorAll("select[data-first]")) {
      show(article, select.name, choice.get(select.name) ?? select.dataset.first);
    }
    dispatchEvent(new Event("chosen"));
    document.getElementById(`${article.id}-${choice.get("at")}`)?.focus();
  }

  for (const select of document.querySelectorAll("select[data-first]")) {
    select.addEventListener("change", () => {
      const article = select.closest("article");
      const choice = new URLSearchParams({ monitor: article.dataset.name });
      for (const each of article.querySelectorAll("select[data-first]")) choice.set(each.name, each.value);
      location.hash = choice.toString();
    });
  }
  for (const button of document.querySelectorAll("button.span")) {
    button.addEventListener("click", () => {
      const ends = [...button.parentElement.querySelectorAll("select")].map((each) => each.value).sort();
      const choice = new URLSearchParams({ monitor: button.closest("article").dataset.name, cohort: "overall", at: "period" });
      location.assign(`?${new URLSearchParams({ from: ends[0], to: ends[1] })}#${choice}`);
    });
  }
  for (const button of document.querySelectorAll("button.copy")) {
    button.addEventListener("click", async () => {
      const lines = button.previousElementSibling;
      getSelection().selectAllChildren(lines);
      try {
        await navigator.clipboard.writeText(lines.textContent);
        button.textContent = "Copied";
      } catch {
        button.textContent = "Press Ctrl+C";
      }
    });
  }
  for (const control of document.querySelectorAll(".choice, button.copy")) control.hidden = false;
  addEventListener("hashchange", follow);
  follow();
})();
