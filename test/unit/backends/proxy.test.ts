import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { test } from 'node:test';
import { KubeConfig } from '@kubernetes/client-node';
import { proxyFor } from '../../../backends/http/agent.ts';
import { httpTransport } from '../../../backends/http/transport.ts';
import { KubeClient } from '../../../kube/client.ts';
import { newCa } from '../../support/certificates.ts';

test('NO_PROXY takes names, ports and ranges, and what is in the cluster is never sent out', () => {
  const env = {
    HTTPS_PROXY: 'proxy:3128',
    NO_PROXY: '.corp.test, Exact.test:9000,10.0.0.0/8,fd00::/8',
    KUBERNETES_SERVICE_HOST: '172.20.0.1',
  };
  const direct = [
    's3.corp.test',
    'corp.test',
    'exact.test:9000',
    '10.2.3.4',
    '[fd00::1]',
    '172.20.0.1',
    'io.storage.svc',
    'localhost',
    '[::1]',
  ];
  const proxied = ['notcorp.test', 'exact.test', '11.0.0.1', '[2001:db8::1]', '172.20.0.2'];
  assert.deepEqual(
    [...direct, ...proxied].filter((host) => proxyFor(`https://${host}`, env) === 'http://proxy:3128'),
    proxied,
  );
  assert.equal(proxyFor('http://plain.test', env), undefined);
  assert.throws(() => proxyFor('https://a.test', { HTTPS_PROXY: 'http://me:hush@[' }), {
    message: /^HTTPS_PROXY is not a URL[^@]*$/,
  });
});

test('Kubernetes and storage are reached through HTTPS_PROXY, each with its own CA', async (t) => {
  const ca = newCa();
  const { files } = ca.issue('far.test');
  const server = https.createServer({ key: files['tls.key'], cert: files['tls.crt'] }, (_request, response) =>
    response.end('{"kind":"Far"}'),
  );
  const tunnels = [];
  const proxy = http.createServer().on('connect', ({ url }, socket) => {
    const far = connect(server.address().port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    tunnels.push({ url, socket });
    socket
      .pipe(far)
      .pipe(socket)
      .on('error', () => undefined);
  });
  for (const one of [server, proxy]) await once(one.listen(0, '127.0.0.1').unref(), 'listening');
  const { env } = process;
  process.env = { ...env, HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`, NO_PROXY: 'near.test' };
  t.after(() => {
    process.env = env;
    for (const { socket } of tunnels) socket.destroy();
    server.closeAllConnections();
  });

  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'far', server: 'https://far.test:6443', caData: btoa(ca.pem) },
    { name: 'me', token: 'token' },
  );
  assert.equal((await new KubeClient(config).request({ operation: 'read', method: 'GET', path: '/' })).kind, 'Far');
  const request = { origin: 'https://far.test', method: 'GET', path: '/', headers: {}, maxReplyBytes: 100 };
  assert.equal((await httpTransport(60_000, ca.pem)(request)).status, 200);
  assert.deepEqual(
    tunnels.map(({ url }) => url),
    ['far.test:6443', 'far.test:443'],
  );
});
