// Talking to the server.

export const { task, store } = document.body.dataset;

/** `lasting` says that sending the same again cannot help. */
export class Failure extends Error {
  constructor(message, lasting = false) {
    super(message);
    this.lasting = lasting;
  }
}

export async function post(call, body, options = {}) {
  let response, text;
  try {
    response = await fetch(`/api/${call}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ task, ...body }),
      ...options,
    });
    text = await response.text();
  } catch {
    throw new Failure("The server did not answer. Is `labelstore review` still running?");
  }
  if (!response.ok) throw new Failure(text, [400, 413].includes(response.status));
  return JSON.parse(text);
}
