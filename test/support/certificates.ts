import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { tempDir } from './processes.ts';
import { tool } from './tools.ts';

const NEW_KEY = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'];
const openssl = (cwd, ...args) => execFileSync(tool('openssl'), args, { cwd, stdio: 'pipe' });

/** A private CA. Each certificate is a folder with tls.crt, tls.key and ca.crt. */
export function newCa() {
  const home = tempDir();
  openssl(
    home,
    'req',
    '-x509',
    ...NEW_KEY,
    '-keyout',
    'ca.key',
    '-out',
    'ca.crt',
    '-subj',
    '/CN=test-ca',
    '-days',
    '2',
  );
  const pem = readFileSync(join(home, 'ca.crt'), 'utf8');
  const issue = (...hosts) => {
    const dir = tempDir();
    writeFileSync(join(dir, 'ca.crt'), pem);
    writeFileSync(
      join(dir, 'names'),
      `subjectAltName=${hosts.map((host) => `${isIP(host) ? 'IP' : 'DNS'}:${host}`).join(',')}`,
    );
    openssl(dir, 'req', ...NEW_KEY, '-keyout', 'tls.key', '-out', 'csr', '-subj', '/CN=test');
    openssl(
      dir,
      'x509',
      '-req',
      '-in',
      'csr',
      '-CA',
      'ca.crt',
      '-CAkey',
      join(home, 'ca.key'),
      '-CAcreateserial',
      '-extfile',
      'names',
      '-days',
      '2',
      '-out',
      'tls.crt',
    );
    const files = Object.fromEntries(
      ['tls.crt', 'tls.key', 'ca.crt'].map((name) => [name, readFileSync(join(dir, name), 'utf8')]),
    );
    return { dir, files };
  };
  return { pem, issue };
}
