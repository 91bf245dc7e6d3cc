/** How a server with LDAP names its users and groups, such as `uid=ana,dc=example`. No access key has "=". */
export const isDistinguishedName = (name: string): boolean => /^[\w-]+=.+,\s*[\w-]+=/.test(name);
