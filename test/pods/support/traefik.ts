import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { request } from 'undici';
import { freePort } from '../../support/ports.ts';
import { Daemon } from '../../support/processes.ts';

/** The Gateway API's kinds must exist before a host that is to make HTTPRoutes starts. */
export async function installGatewayApi({ kube }) {
  const folder = process.env.GATEWAY_API_CRDS;
  const objects = readdirSync(folder).flatMap((file) => loadAll(readFileSync(join(folder, file), 'utf8')));
  await kube.installCrds(objects.filter((object) => object?.kind === 'CustomResourceDefinition'));
}

/** Traefik beside the node. It serves every Ingress, and with GATEWAY_API_CRDS the Gateway `edge` in `namespace`. */
export async function startTraefik(cluster, namespace) {
  const port = await freePort();
  const hasGateways = Boolean(process.env.GATEWAY_API_CRDS);
  const args = [
    `--entrypoints.web.address=127.0.0.1:${port}`,
    '--providers.kubernetesingress',
    ...(hasGateways ? ['--providers.kubernetesgateway'] : []),
    // It dials pods by address, which no certificate covers.
    '--serverstransport.insecureskipverify',
    '--global.checknewversion=false',
  ];
  if (hasGateways) {
    const apiVersion = 'gateway.networking.k8s.io/v1';
    const items = [
      { kind: 'GatewayClass', spec: { controllerName: 'traefik.io/gateway-controller' } },
      { kind: 'Gateway', spec: { gatewayClassName: 'edge', listeners: [{ name: 'web', protocol: 'HTTP', port }] } },
    ].map((item) => ({ apiVersion, metadata: { name: 'edge' }, ...item }));
    const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await cluster.kubectl(['apply', '-n', namespace, '-f', '-'], list);
  }
  const get = async (host, path) => {
    const { statusCode, body } = await request(`http://127.0.0.1:${port}${path}`, { headers: { host } });
    return { status: statusCode, text: await body.text() };
  };
  await new Daemon(process.env.TRAEFIK_BIN, args, { KUBECONFIG: cluster.kubeconfig }, () => get('none', '/')).start();
  return { port, get };
}
