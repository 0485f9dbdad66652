import { consent, guestToken, identify, track } from "/tastegraph.js";

consent(); // a real shop calls this from its cookie banner
if (document.body.dataset.reader) {
  identify(async () => (await fetch("/shop/token", { method: "POST" })).json());
}

const viewed = document.querySelector("[data-viewed]")?.getAttribute("data-viewed");
if (viewed) track("view", viewed);

document.addEventListener("submit", ({ submitter }) => {
  if (submitter instanceof HTMLButtonElement && submitter.name === "add") track("cart", submitter.value);
});

// The server needs the guest's token to merge them, or to know who bought.
const proof = document.querySelector("input[name=guest]");
if (proof instanceof HTMLInputElement) {
  proof.form?.addEventListener("submit", async (event) => {
    event.preventDefault();
    proof.value = (await guestToken()) ?? "";
    proof.form?.submit();
  });
}

// Back would otherwise show the shelf as it was.
addEventListener("pageshow", (event) => event.persisted && location.reload());
