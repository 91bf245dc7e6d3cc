import { startFakeRustfs } from '../fakes/rustfs.ts';
import { behindProxy } from '../programs/proxy.ts';

const filledTo = (bytes, part) => Array.from({ length: bytes / part(0).length }, (_, index) => part(index)).join('');

export const errorPage = () =>
  Buffer.from(`<html><body>${filledTo(1.9e6, () => '<p>Bad <b>gateway</b></p>')}</body></html>`);

export function longListing(bytes) {
  const entry = (index) =>
    `<Bucket><Name>other-${1e6 + index}</Name><CreationDate>2026-01-01T00:00:00.000Z</CreationDate></Bucket>`;
  return Buffer.from(`<ListAllMyBucketsResult><Buckets>${filledTo(bytes, entry)}</Buckets></ListAllMyBucketsResult>`);
}

/** A store that passes its check, and answers the requests that match with one fixed reply. */
export async function badStore(pattern, status, type, body) {
  const proxy = await behindProxy(await startFakeRustfs());
  proxy.fail(pattern, (response) => response.writeHead(status, { 'content-type': type }).end(body));
  return proxy;
}

export const storeOfErrorPages = () => badStore(/^\w+ \/victim-/, 503, 'text/html', errorPage());
export const storeOfLongListings = () => badStore(/^GET \/$/, 200, 'application/xml', longListing(30e6));
