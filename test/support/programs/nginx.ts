import { freePort } from '../ports.ts';
import { Daemon, tempDir, tempFile } from '../processes.ts';
import { tool } from '../tools.ts';
import { userInfo } from 'node:os';

export const KEEPS_HOST = 'proxy_set_header Host $http_host;';

/** The same server, with its S3 endpoint behind nginx. `settings` go in its server block. */
export async function behindNginx(server, settings = '') {
  const [address, home] = [`127.0.0.1:${await freePort()}`, tempDir()];
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${home}/${name};`,
  );
  const config = `
    user ${userInfo().username}; daemon off; master_process off; pid ${home}/pid; events {}
    http {
      access_log off; ${folders.join(' ')}
      server { listen ${address}; ${settings} location / { proxy_pass ${server.endpoint}; } }
    }`;
  const endpoint = `http://${address}`;
  await new Daemon(tool('nginx'), ['-e', 'stderr', '-c', tempFile('nginx.conf', config)], {}, () =>
    fetch(endpoint),
  ).start();
  return { ...server, endpoint, external: { ...server.external, endpoint } };
}
