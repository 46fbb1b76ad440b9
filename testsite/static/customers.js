// The customers page. The tier menu sends PATCH; the editor sends PUT, or POST for a new customer.
const $ = (selector) => document.querySelector(selector);
const csrf = $('meta[name="csrf-token"]').content;
let editing = null;

async function api(method, path, body) {
  const response = await fetch(path, {
    method,
    headers: { "Content-Type": "application/json", "X-CSRF-Token": csrf },
    body: body && JSON.stringify(body),
  });
  if (response.status === 401) location.assign("/login");
  const answer = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function tell(text, kind) {
  Object.assign($("#message"), { textContent: text, className: kind, hidden: !text });
}

async function change(method, path, body, done) {
  tell("", "flash");
  try {
    await api(method, path, body);
    show(await api("GET", "/api/customers"));
    tell(done, "flash");
  } catch (error) {
    tell(error.message, "error");
  }
}

function show(customers) {
  $("tbody").replaceChildren(...customers.map(row));
}

function row(customer) {
  const path = `/api/customers/${customer.id}`;
  const tr = $("#row").content.firstElementChild.cloneNode(true);
  tr.id = `customer-${customer.id}`;
  for (const cell of tr.querySelectorAll("[data-field]")) cell.textContent = customer[cell.dataset.field];
  const tier = tr.querySelector("select");
  tier.value = customer.tier;
  tier.setAttribute("aria-label", `Tier of ${customer.name}`);
  tier.onchange = () => change("PATCH", path, { tier: tier.value }, "Tier changed.");
  tr.querySelector(".edit").onclick = () => edit(customer);
  tr.querySelector(".delete").onclick = () => change("DELETE", path, undefined, "Customer deleted.");
  return tr;
}

function edit(customer) {
  editing = customer;
  for (const input of $("#editor").querySelectorAll("input")) input.value = customer?.[input.name] ?? "";
  $("dialog").showModal();
}

$("#new").onclick = () => edit(null);
$("#cancel").onclick = () => $("dialog").close();
$("#editor").onsubmit = (event) => {
  event.preventDefault();
  $("dialog").close();
  const fields = Object.fromEntries(new FormData(event.target));
  if (editing) change("PUT", `/api/customers/${editing.id}`, { ...editing, ...fields }, "Customer updated.");
  else change("POST", "/api/customers", fields, "Customer created.");
};
$("#search").onsubmit = async (event) => {
  event.preventDefault();
  show(await api("POST", "/api/search", { query: event.target.query.value }));
};

navigator.sendBeacon("/telemetry", "customers opened");
show(await api("GET", "/api/customers"));
