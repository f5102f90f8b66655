// Text that reads as SQL switches the form to a query.

const form = document.querySelector("#playground");

form.elements.text.addEventListener("input", (event) => {
  if (/^\s*(select\s[^]*\sfrom\s|with\s+\w+\s+as\s*\()/i.test(event.target.value)) form.elements.tool.value = "trino_query";
});
