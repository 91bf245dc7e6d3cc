// A world whose pods can get short-lived keys, and what such a pod does.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { request } from 'undici';
import { STS_AUDIENCE } from '../../schemas/keys/sts.ts';
import { ref } from './programs/kube.ts';
import { unique } from './manifests.ts';
import { freePort } from './ports.ts';
import { startTenantry } from './processes.ts';
import { clientFrom } from './s3.ts';
import { startWorld } from './world.ts';

export const KEYS_NAMESPACE = 'tenantry-sts-keys';

/** `tenantry sts` runs under the chart's own account. */
export async function startWorldWithSts(settings, stsSettings = {}, values = {}) {
  const port = await freePort();
  const env = { ...settings, STS_ENDPOINT: `http://127.0.0.1:${port}`, STS_NAMESPACE: KEYS_NAMESPACE };
  const world = await startWorld({ values: { ...values, sts: { enabled: true } }, env });
  const KUBECONFIG = await world.cluster.kubeconfigOf('tenantry-system', 'tenantry-sts');
  const sts = await startTenantry(['sts'], { KUBECONFIG, STS_NAMESPACE: KEYS_NAMESPACE, ...stsSettings, PORT: port });
  world.programs.push(sts);
  return Object.assign(world, { sts });
}

/** A proxy that forwards nothing. With its `env`, `hosts` gets each one beyond loopback that a client tries to reach. */
export async function startDeadEnd() {
  const hosts = [];
  const server = createServer((incoming, response) => {
    hosts.push(incoming.headers.host);
    response.writeHead(403).end();
  }).on('connect', (incoming, socket) => {
    hosts.push(incoming.url);
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return { hosts, env: { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: '127.0.0.1', no_proxy: '127.0.0.1' } };
}

/** A pod that no node runs. `token` gives what its projected volume would hold. */
export async function podOf(kube, namespace, serviceAccountName) {
  const pod = {
    ...ref('Pod', namespace, unique('pod')),
    spec: { serviceAccountName, containers: [{ name: 'app', image: 'none' }] },
  };
  await kube.apply(ref('ServiceAccount', namespace, serviceAccountName), pod);
  const { name } = pod.metadata;
  async function token(audience = STS_AUDIENCE) {
    const spec = { audiences: [audience], boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name } };
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccountName}/token`;
    return (await kube.request('POST', path, { spec })).status.token;
  }
  return { ...pod, name, token };
}

/** `values`: the AccessKey's Secret. Resolves to `code`, which is "ok" if there is also a `client`. */
export async function askFor(values, WebIdentityToken, more = {}) {
  const fields = {
    Action: 'AssumeRoleWithWebIdentity',
    Version: '2011-06-15',
    RoleArn: values.AWS_ROLE_ARN,
    WebIdentityToken,
  };
  const reply = await request(values.AWS_ENDPOINT_URL_STS, {
    method: 'POST',
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    body: new URLSearchParams({ ...fields, RoleSessionName: 'test', ...more }).toString(),
  });
  const text = await reply.body.text();
  const field = (name) => new RegExp(`<${name}>(.*?)<`).exec(text)?.[1];
  if (reply.statusCode !== 200) return { code: field('Code'), message: field('Message') };
  const keys = {
    AWS_ACCESS_KEY_ID: field('AccessKeyId'),
    AWS_SECRET_ACCESS_KEY: field('SecretAccessKey'),
    AWS_SESSION_TOKEN: field('SessionToken'),
  };
  return { code: 'ok', keys, expiresAt: Date.parse(field('Expiration')), client: clientFrom({ ...values, ...keys }) };
}

export async function mustGet(...args) {
  const answer = await askFor(...args);
  assert.equal(answer.code, 'ok', answer.message);
  return answer;
}
