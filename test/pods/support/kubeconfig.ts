import { KubeConfig } from '@kubernetes/client-node';
import { Agent } from 'undici';
import { Kube } from '../../support/programs/kube.ts';

/** A client for the current context of this one file. */
export async function kubeFrom(path) {
  const [config, options] = [new KubeConfig(), {}];
  config.loadFromFile(path);
  await config.applyToHTTPSOptions(options);
  const { ca, cert, key, servername, headers } = options;
  const kube = new Kube(config.getCurrentCluster().server, ca, headers?.Authorization?.replace('Bearer ', '') ?? '');
  return Object.assign(kube, { dispatcher: new Agent({ connect: { ca, cert, key, servername } }) });
}
