// Requests to the service, and the token that they carry.

const tokenKey = "personsvc-token";
const timeoutMs = 5000;

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;

export const setToken = (token) => sessionStorage.setItem(tokenKey, token);

export const forgetToken = () => sessionStorage.removeItem(tokenKey);

// Resolves to the response and its JSON body. Rejects when the service gives no such answer.
export async function get(path) {
  // With "no-store" alone the browser adds Cache-Control: no-cache, which would make
  // the service catch up with its change log instead of doing an ordinary read.
  const headers = { "Cache-Control": "max-age=0" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(tokenKey)}`;

  const response = await fetch(path, { headers, cache: "no-store", signal: AbortSignal.timeout(timeoutMs) });
  return { response, body: await response.json() };
}
