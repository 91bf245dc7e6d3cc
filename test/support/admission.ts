import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { newCa } from './certificates.ts';

const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

/** A webhook that allows each update of `plural` late, as a policy engine does. Resolves to a function that ends it. */
export async function delayUpdates(kube, plural, delayMs) {
  const ca = newCa();
  const { files } = ca.issue('127.0.0.1');
  const server = createServer({ cert: files['tls.crt'], key: files['tls.key'] }, async (incoming, response) => {
    const [{ request, ...review }] = await Promise.all([json(incoming), sleep(delayMs)]);
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...review, response: { uid: request.uid, allowed: true } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const webhook = {
    ...{ name: 'slow.example.com', sideEffects: 'None', admissionReviewVersions: ['v1'] },
    clientConfig: { url: `https://127.0.0.1:${server.address().port}/`, caBundle: btoa(ca.pem) },
    rules: [{ apiGroups: ['tenantry.dev'], apiVersions: ['*'], operations: ['UPDATE'], resources: [plural] }],
    failurePolicy: 'Ignore',
  };
  await kube.request('POST', WEBHOOKS, { metadata: { name: 'slow' }, webhooks: [webhook] });
  // The API server learns of it through a watch.
  await sleep(1000);
  return async () => {
    await kube.request('DELETE', `${WEBHOOKS}/slow`);
    server.close().closeAllConnections();
  };
}
