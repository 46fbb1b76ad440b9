// The page that puts one question to the person.
import { byId, element } from "./dom.js";

/** The window appears unbidden, so a click or key meant for something else must not agree. */
const ARM_MS = 700;

const id = decodeURIComponent(location.hash.slice(1));
/** @type {import("./questions.js").Question | undefined} */
const question = await chrome.runtime.sendMessage({ type: "question", id });

if (question) {
  byId("title").textContent = question.title;
  for (const { label, text } of question.facts ?? []) {
    byId("facts").append(element("dt", "", label), element("dd", "", text));
  }
  for (const change of question.changes ?? []) {
    const cells = [element("td", "", change.field), element("td", "old", change.old), element("td", "new", change.new)];
    byId("rows").append(element("tr", "", ...cells));
    byId("changes").hidden = false;
  }
  if (question.visit?.startsWith("http")) {
    byId("visit").setAttribute("href", question.visit);
    byId("visit").hidden = false;
  }
  for (const button of [byId("yes"), byId("no")]) {
    button.onclick = (event) =>
      chrome.runtime.sendMessage({ type: "answer", id, yes: button.id === "yes" && event.isTrusted });
  }
  byId("yes").textContent = question.yes;
  byId("buttons").hidden = false;
  setTimeout(() => byId("yes").removeAttribute("disabled"), ARM_MS);

  const countDown = () => {
    const seconds = Math.max(0, Math.round((question.deadline - Date.now()) / 1000));
    byId("left").textContent = `No answer in ${seconds} s is a no`;
  };
  countDown();
  setInterval(countDown, 1000);
}
