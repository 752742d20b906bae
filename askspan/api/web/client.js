// The HTTP API client. Paths are relative, so the page also works under a reverse proxy's path prefix.

const STORAGE_KEY = "askspan-key";
const PERMANENT_CODES = ["invalid", "too-large", "not-found", "forbidden"];

/** An error whose message is for the user. `code` is the API's, or undefined if the API did not respond. */
export class RequestError extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
    this.isRetryable = !PERMANENT_CODES.includes(code);
  }
}

/** Dispatches "unauthorized", with the message as its `detail`, when a request needs another API key. */
export const clientEvents = new EventTarget();

export const storeApiKey = (apiKey) => sessionStorage.setItem(STORAGE_KEY, apiKey);

export const getDocumentPath = (id) => `v1/documents/${encodeURIComponent(id)}`;

/**
 * Send `body`, an object or a FormData, and return the JSON response. Aborting `signal` disconnects, and the server
 * then cancels the request. It uses XMLHttpRequest because `fetch` cannot report the progress of an upload.
 */
export async function requestJson(method, path, { body, signal, onProgress } = {}) {
  signal?.throwIfAborted();
  const apiKey = sessionStorage.getItem(STORAGE_KEY);
  const request = new XMLHttpRequest();
  const isJson = body !== undefined && !(body instanceof FormData);
  request.open(method, path);
  request.responseType = "json";
  if (apiKey) request.setRequestHeader("Authorization", `Bearer ${apiKey}`);
  if (isJson) request.setRequestHeader("Content-Type", "application/json");
  if (onProgress) request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(isJson ? JSON.stringify(body) : body);
  });
  signal?.throwIfAborted();
  const { status, response } = request;
  if ((status === 200 && response) || status === 204) return response;
  if (status === 0) throw new RequestError("The server is unreachable.");
  if (response?.code !== "unauthorized") {
    throw new RequestError(response?.error ?? `The server responded with status ${status}.`, response?.code);
  }
  const message = apiKey ? "The server refused this API key." : "This server needs an API key.";
  clientEvents.dispatchEvent(new CustomEvent("unauthorized", { detail: message }));
  throw new RequestError(message, response.code);
}

/** Return one page of the document listing. `filters` and `cursor` are optional. */
export function listDocuments(limit, filters, cursor) {
  const query = new URLSearchParams({ limit, cursor: cursor ?? "", filters: filters ? JSON.stringify(filters) : "" });
  return requestJson("GET", `v1/documents?${query}`);
}
