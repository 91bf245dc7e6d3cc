import ipaddr from 'ipaddr.js';
import type { Agent, buildConnector, Dispatcher } from 'undici';
import { permanent } from '../../failures/failure.ts';

type Environment = Record<string, string | undefined>;

/** No outside proxy can reach these addresses. */
const NEAR = ['localhost', '127.0.0.0/8', '::1/128', 'svc', 'cluster.local'];

/** An entry of NO_PROXY: `*`, a range, or a host with all under it and perhaps a port. */
function covers(entry: string, host: string, port: string): boolean {
  if (ipaddr.isValidCIDR(entry)) {
    const [address, range] = [ipaddr.isValid(host) && ipaddr.parse(host), ipaddr.parseCIDR(entry)];
    return address && address.kind() === range[0].kind() && address.match(range);
  }
  const name = entry.replace(/^\*?\./, '').replace(/[[\]]/g, '');
  return entry === '*' || [host, `${host}:${port}`].some((own) => own === name || own.endsWith(`.${name}`));
}

/** The proxy that HTTPS_PROXY and NO_PROXY give for an address. undici's own reading of them knows no ranges. */
export function proxyFor(origin: string, env: Environment = process.env): string | undefined {
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  const { protocol, hostname, port } = new URL(origin);
  if (!proxy || protocol !== 'https:') return undefined;
  const listed = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(/[\s,]+/);
  const exempt = [...NEAR, env.KUBERNETES_SERVICE_HOST, ...listed];
  const host = hostname.replace(/[[\]]/g, '');
  if (exempt.some((entry) => entry && covers(entry, host, port || '443'))) return undefined;
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  // It may hold a password, so it is not shown.
  if (!URL.canParse(url)) throw permanent('InvalidSpec', 'HTTPS_PROXY is not a URL: write it as http://proxy:3128');
  return url;
}

export async function agentFor(
  proxy: string | undefined,
  tls: buildConnector.BuildOptions,
  more: Agent.Options = {},
): Promise<Dispatcher> {
  // Loaded only now, so that a command which calls no server does not wait for it.
  const { Agent, ProxyAgent } = await import('undici');
  return proxy ? new ProxyAgent({ ...more, uri: proxy, requestTls: tls }) : new Agent({ ...more, connect: tls });
}
