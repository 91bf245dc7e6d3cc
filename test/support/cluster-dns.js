// Preloaded into a worker: Services resolve to one loopback address, and no other name resolves at all.
import dns from 'node:dns';

const lookup = dns.lookup;
dns.lookup = (host, options, callback) => {
  if (/\.svc(\.cluster\.local)?$/.test(host)) return lookup(process.env.SERVICE_ADDRESS, options, callback);
  return /^127\./.test(host)
    ? lookup(host, options, callback)
    : (callback ?? options)(Object.assign(new Error(host), { code: 'ENOTFOUND' }));
};
