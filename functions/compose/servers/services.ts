import type { KubeObject } from '../../../schemas/resource.ts';
import { CONSOLE_PORT, S3_PORT, type Layout } from './layout.ts';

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
