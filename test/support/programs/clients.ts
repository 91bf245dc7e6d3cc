// Real S3 clients. Each gets a generated Secret as its environment, and does its whole job.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { mustRun, tempDir } from '../processes.ts';
import { condaInstall, PREFIX, tool } from '../tools.ts';

/** Past the size at which each client goes over to parts. */
const LARGE = 24 * 2 ** 20;

/** Each client has a folder of its own, because they need different versions of Python. */
export const folderOf = ({ packages = [] }) => join(PREFIX, 'clients', packages.join('+'));

export function installClient(client) {
  const [folder, { packages, pip }] = [folderOf(client), client];
  if (packages && !existsSync(join(folder, 'conda-meta/history'))) condaInstall(folder, packages);
  if (pip) execFileSync(join(folder, 'bin/pip'), ['install', '--quiet', pip], { stdio: ['ignore', 2, 2] });
}

/** A folder with `in/`, and a shell there whose only settings are the Secret's. */
export function workplace(client, values) {
  installClient(client);
  const cwd = tempDir();
  const files = { large: randomBytes(LARGE), 'a b+c.txt': Buffer.from('text') };
  mkdirSync(join(cwd, 'in'));
  for (const [name, bytes] of Object.entries(files)) writeFileSync(join(cwd, 'in', name), bytes);
  const PATH = [join(folderOf(client), 'bin'), dirname(tool('rclone')), process.env.PATH].join(delimiter);
  const env = { ...values, PATH, AWS_EC2_METADATA_DISABLED: 'true' };
  return {
    cwd,
    shell: (script) => mustRun('bash', ['-euo', 'pipefail', '-c', script], { cwd, env }),
    assertRestored(folder) {
      for (const [name, bytes] of Object.entries(files))
        assert.ok(readFileSync(join(cwd, folder, name)).equals(bytes), name);
    },
  };
}

export const RCLONE_REMOTE = `":s3,provider=Other,env_auth,region=$AWS_REGION,endpoint='$AWS_ENDPOINT_URL':$BUCKET_NAME"`;
export const RESTIC = 'export RESTIC_PASSWORD=secret RESTIC_REPOSITORY="s3:$AWS_ENDPOINT_URL/$BUCKET_NAME"';

/** Postgres refuses to run as root. */
const POSTGRES = `
  as() { if [ "$(id -u)" = 0 ]; then setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; else "$@"; fi; }
  work=$(mktemp -d); chmod 777 "$work"; cd "$work"
  trap 'for data in db restored; do as pg_ctl -D $data -m immediate stop || true; done; rm -rf "$work"' EXIT
  export HOME=$work PGHOST=$work PGUSER=postgres
  start() { as pg_ctl -D "$1" -w -l "$work/$1.log" -o "-c listen_addresses= -k $work" start || { cat "$1.log"; exit 1; }; }
  place="--endpoint-url $AWS_ENDPOINT_URL s3://$BUCKET_NAME db"`;

/** Each `script` ends with the files of `in` back in `out`, unless `restores` is false. `always`: in the long tests. */
export const CLIENTS = {
  rclone: {
    always: true,
    script: `
      remote=${RCLONE_REMOTE}
      rclone copy in "$remote/first" --s3-upload-cutoff 5M
      rclone move "$remote/first" "$remote/second"
      rclone check in "$remote/second" --download
      rclone copy "$remote/second" out
      rclone purge "$remote/second"
      test -z "$(rclone lsf -R --files-only "$remote")"`,
  },
  restic: {
    always: true,
    packages: ['restic'],
    script: `
      ${RESTIC}
      restic init
      head -c 2000000 /dev/urandom > gone; restic backup gone
      (cd in; restic backup .)
      restic forget --group-by '' --keep-last 1 --prune
      restic check --read-data
      restic restore latest --target out`,
  },
  boto3: {
    always: true,
    packages: ['boto3'],
    script: `mkdir out; python - <<'END'
import os, boto3, urllib.request as web
from botocore.config import Config
s3 = boto3.client('s3', endpoint_url=os.environ['AWS_ENDPOINT_URL'], config=Config(signature_version='s3v4'))
bucket, small = os.environ['BUCKET_NAME'], 'a b+c.txt'
url = lambda verb: s3.generate_presigned_url(verb, {'Bucket': bucket, 'Key': small})
s3.head_bucket(Bucket=bucket)
s3.upload_file('in/large', bucket, 'large')
assert '-' in s3.head_object(Bucket=bucket, Key='large')['ETag']
s3.download_file(bucket, 'large', 'out/large')
web.urlopen(web.Request(url('put_object'), open('in/' + small, 'rb').read(), {'Content-Type': 'text/plain'}, method='PUT'))
open('out/' + small, 'wb').write(web.urlopen(url('get_object')).read())
assert 'Errors' not in s3.delete_objects(Bucket=bucket, Delete={'Objects': [{'Key': 'large'}, {'Key': small}]})
assert s3.list_objects_v2(Bucket=bucket)['KeyCount'] == 0
END`,
  },
  'the AWS CLI': {
    packages: ['awscli'],
    // A copy in parts reads the object's tags, and Garage has none.
    onGarage: ['s3 mv', 's3 mv --copy-props metadata-directive'],
    script: `
      aws s3 sync in "s3://$BUCKET_NAME/first"
      aws s3 mv --recursive "s3://$BUCKET_NAME/first" "s3://$BUCKET_NAME/second"
      aws s3 sync "s3://$BUCKET_NAME/second" out
      aws s3 rm --recursive "s3://$BUCKET_NAME"
      aws s3api get-bucket-versioning --bucket "$BUCKET_NAME"`,
  },
  litestream: {
    packages: ['litestream', 'python'],
    script: `
      python -c "
import os, sqlite3
db = sqlite3.connect('db'); db.execute('pragma journal_mode=wal'); db.execute('create table files (name, bytes)')
db.executemany('insert into files values (?, ?)', [(name, open('in/' + name, 'rb').read()) for name in os.listdir('in')]); db.commit()"
      url="s3://$BUCKET_NAME/db?endpoint=$AWS_ENDPOINT_URL&region=$AWS_REGION"
      litestream replicate -once db "$url"
      litestream restore -o restored "$url"
      mkdir out; python -c "
import sqlite3
for name, data in sqlite3.connect('restored').execute('select * from files'): open('out/' + name, 'wb').write(data)"`,
  },
  'barman-cloud': {
    packages: ['postgresql', 'boto3', 'pip'],
    pip: 'barman',
    restores: false,
    script: `${POSTGRES}
      as initdb -U postgres db
      printf "archive_mode = on\\narchive_command = 'barman-cloud-wal-archive $place %%p'\\n" >> db/postgresql.conf
      as barman-cloud-check-wal-archive $place
      start db
      psql -c 'create table t as select generate_series(1, 1000) n'
      for round in 1 2; do as barman-cloud-backup --immediate-checkpoint --min-chunk-size 5MB $place; done
      psql -c 'insert into t values (0)' -c 'select pg_switch_wal()'
      as pg_ctl -D db -w stop
      as barman-cloud-backup-delete --retention-policy 'REDUNDANCY 1' $place
      as barman-cloud-restore $place latest restored
      printf "archive_mode = off\\nhot_standby = off\\nrestore_command = 'barman-cloud-wal-restore $place %%f %%p'\\n" >> restored/postgresql.conf
      as touch restored/recovery.signal; as chmod 700 restored
      start restored
      for try in $(seq 120); do pg_isready -q && break; sleep 1; done
      test "$(psql -Atc 'select count(*) from t')" = 1001`,
  },
  pyarrow: {
    packages: ['pyarrow'],
    // Garage refuses the line breaks in the XML of its batch delete.
    onGarage: ['s3.delete_dir(root)', 'for path in ds.dataset(root, filesystem=s3).files: s3.delete_file(path)'],
    script: `mkdir out; python - <<'END'
import os, pyarrow as pa, pyarrow.dataset as ds, pyarrow.fs as fs
s3, root = fs.S3FileSystem(endpoint_override=os.environ['AWS_ENDPOINT_URL']), os.environ['BUCKET_NAME'] + '/files'
names = os.listdir('in')
table = pa.table({'part': range(len(names)), 'name': names, 'bytes': [open('in/' + name, 'rb').read() for name in names]})
ds.write_dataset(table, root, filesystem=s3, format='parquet', partitioning=['part'])
for row in ds.dataset(root, filesystem=s3).to_table().to_pylist(): open('out/' + row['name'], 'wb').write(row['bytes'])
s3.delete_dir(root)
END`,
  },
};
