/**
 * A URL parser also takes a host with a comma or an asterisk. In RUSTFS_OUTBOUND_ALLOW_ORIGINS, one such host makes
 * RustFS refuse the whole list.
 */
export const hasValidHost = (url: string): boolean => /^([\w.-]+|\[.+\])$/.test(URL.parse(url)?.hostname ?? '');
