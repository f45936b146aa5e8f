// Starts the page.

/** Follows the system's theme until the reader picks one. */
function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light theme" : "Dark theme";
  };
  system.onchange = () => apply(system.matches);
  byId("theme").onclick = () => {
    system.onchange = null;
    apply(document.documentElement.dataset.theme !== "dark");
  };
  apply(system.matches);
}

startTheme();
const startFormat = { day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit" };
byId("started").textContent = new Date(data.startedUnixMs).toLocaleString([], { ...startFormat, timeZoneName: "short" });
new Timeline();
if (data.owners.length) new Holders();
