export class Refusal extends Error {}

export const ok = (text = '', headers = {}) => ({ status: 200, headers, body: Buffer.from(text || '') });
export const json = (value) => ok(JSON.stringify(value));

export function fail(status, code, message) {
  const body = Buffer.from(
    `<?xml version="1.0" encoding="UTF-8"?><Error><Code>${code}</Code>${message ? `<Message>${message.replaceAll('&', '&amp;')}</Message>` : ''}</Error>`,
  );
  throw Object.assign(new Refusal(code), { reply: { status, headers: { 'content-type': 'application/xml' }, body } });
}
