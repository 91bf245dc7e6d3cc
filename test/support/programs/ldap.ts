import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { debianPackage } from '../../pods/node/debian.ts';
import { newSecret } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { clientFromSts } from '../s3.ts';
import { Daemon, mustRun, tempDir, tempFile } from '../processes.ts';

export const NEEDS_DEBIAN = !existsSync('/etc/debian_version') && "needs Debian's slapd";

const BASE = 'dc=example,dc=com';
export const PERSON = `uid=app,ou=Service Accounts,${BASE}`;
export const GROUP = `cn=readers,ou=groups,${BASE}`;

/** OpenLDAP with one person in one group. `forMinio` has MinIO sign people in with it. */
export async function startLdap() {
  const [root, address, password] = [debianPackage('slapd'), `127.0.0.1:${await freePort()}`, newSecret()];
  const settings = [
    `include ${root}/etc/ldap/schema/core.schema`,
    ...['database ldif', `directory ${tempDir()}`, `suffix ${BASE}`, `rootdn cn=admin,${BASE}`, `rootpw ${password}`],
  ];
  const entries = [
    `dn: ${BASE}\nobjectClass: dcObject\nobjectClass: organization\ndc: example\no: example`,
    ...['Service Accounts', 'groups'].map((ou) => `dn: ou=${ou},${BASE}\nobjectClass: organizationalUnit\nou: ${ou}`),
    `dn: ${PERSON}\nobjectClass: person\nobjectClass: uidObject\nuid: app\ncn: app\nsn: app\nuserPassword: ${password}`,
    `dn: ${GROUP}\nobjectClass: groupOfNames\ncn: readers\nmember: ${PERSON}`,
  ];
  const [slapd, config] = [join(root, 'usr/sbin/slapd'), tempFile('slapd.conf', `${settings.join('\n')}\n`)];
  const env = {
    LD_LIBRARY_PATH: readdirSync(join(root, 'usr/lib'))
      .map((name) => join(root, 'usr/lib', name))
      .join(':'),
  };
  await mustRun(slapd, ['-T', 'add', '-f', config], { env, input: `${entries.join('\n\n')}\n` });
  const isUp = ({ output }) => output.includes('slapd starting');
  await new Daemon(slapd, ['-d', 'none', '-f', config, '-h', `ldap://${address}`], env, isUp).start();
  const forMinio = {
    SERVER_ADDR: address,
    SERVER_INSECURE: 'on',
    LOOKUP_BIND_DN: `cn=admin,${BASE}`,
    LOOKUP_BIND_PASSWORD: password,
    USER_DN_SEARCH_BASE_DN: `ou=Service Accounts,${BASE}`,
    USER_DN_SEARCH_FILTER: '(uid=%s)',
    GROUP_SEARCH_BASE_DN: `ou=groups,${BASE}`,
    GROUP_SEARCH_FILTER: '(&(objectclass=groupOfNames)(member=%d))',
  };
  return {
    /** A client with the key that MinIO gives the person for their password. */
    async signIn({ endpoint }) {
      const fields = { Action: 'AssumeRoleWithLDAPIdentity', LDAPUsername: 'app', LDAPPassword: password };
      return clientFromSts(endpoint, fields);
    },
    forMinio: Object.fromEntries(
      Object.entries(forMinio).map(([name, value]) => [`MINIO_IDENTITY_LDAP_${name}`, value]),
    ),
  };
}
