import type { KubeObject } from '../../../schemas/resource.ts';
import { CONSOLE_PORT, S3_PORT, type Layout } from './layout.ts';
import type { Exposure } from '../../../schemas/tenant/expose.ts';
import { defined } from '../../../schemas/values/json.ts';
import { annotated } from '../children.ts';

export function services(layout: Layout, https: boolean): KubeObject[] {
  const isExposed = layout.tenant.spec.expose !== undefined;
  const service = (suffix: string, name: string, port: number, more?: object): KubeObject => {
    // A proxy in front learns from appProtocol that it must speak TLS.
    const ports = [
      { name, port, targetPort: port, protocol: 'TCP', ...(https && isExposed && { appProtocol: 'https' }) },
    ];
    const spec = { type: 'ClusterIP', selector: layout.selector(), ports, ...layout.tenant.spec.network, ...more };
    return layout.child('Service', layout.name(suffix), spec);
  };
  const s3PortName = https ? 'https-rustfs' : 'http-rustfs';
  return [
    service('io', s3PortName, S3_PORT),
    service('console', 'http-console', CONSOLE_PORT),
    // Servers must find each other before any of them can be ready.
    service('hl', s3PortName, S3_PORT, { clusterIP: 'None', publishNotReadyAddresses: true }),
  ];
}

const NGINX = 'nginx.ingress.kubernetes.io';

function ingress({ hosts, ingress: settings }: Exposure, service: string, port: number): object {
  const backend = { service: { name: service, port: { number: port } } };
  return defined({
    ingressClassName: settings?.className,
    tls: settings?.tlsSecretName && [{ hosts, secretName: settings.tlsSecretName }],
    rules: hosts.map((host) => ({ host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } })),
  });
}

/** With the API server's defaults written out, so that no host sees a difference to repair. */
function httpRoute({ hosts, httpRoute: settings }: Exposure, service: string, port: number): object {
  const backend = { group: '', kind: 'Service', name: service, port, weight: 1 };
  return {
    parentRefs: settings?.parentRefs.map((parent) => ({
      group: 'gateway.networking.k8s.io',
      kind: 'Gateway',
      ...parent,
    })),
    hostnames: hosts,
    rules: [{ matches: [{ path: { type: 'PathPrefix', value: '/' } }], backendRefs: [backend] }],
  };
}

/** An Ingress or HTTPRoute for each Service in `spec.expose`, under that Service's name. */
export function routes(layout: Layout, https: boolean): KubeObject[] {
  const { s3, console } = layout.tenant.spec.expose ?? {};
  const route = (exposure: Exposure | undefined, name: string, port: number): KubeObject[] => {
    if (!exposure) return [];
    const [kind, spec] = exposure.ingress ? ['Ingress', ingress] : ['HTTPRoute', httpRoute];
    // Left to itself, ingress-nginx refuses uploads over 1 MB, and speaks only HTTP to a Service.
    const forNginx = { [`${NGINX}/proxy-body-size`]: '0', [`${NGINX}/backend-protocol`]: https ? 'HTTPS' : undefined };
    const object = layout.child(kind, name, spec(exposure, name, port));
    return [annotated(object, { ...(exposure.ingress && forNginx), ...exposure.annotations })];
  };
  return [...route(s3, layout.name('io'), S3_PORT), ...route(console, layout.name('console'), CONSOLE_PORT)];
}
