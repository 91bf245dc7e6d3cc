import { userInfo } from 'node:os';
import { freePort } from '../ports.ts';
import { Daemon, mustRun, tempFile } from '../processes.ts';
import { tool } from '../tools.ts';

/** Mosquitto, with one account. */
export async function startMqtt(username, password) {
  const [port, accounts] = [await freePort(), tempFile('accounts', '')];
  await mustRun(tool('mosquitto_passwd'), ['-b', accounts, username, password]);
  const settings = [
    `listener ${port} 127.0.0.1`,
    `password_file ${accounts}`,
    `user ${userInfo().username}`,
    'log_type all',
  ];
  const args = ['-c', tempFile('mosquitto.conf', `${settings.join('\n')}\n`)];
  const broker = await new Daemon(tool('mosquitto'), args, {}, ({ output }) => output.includes('running')).start();
  return {
    url: `tcp://127.0.0.1:${port}`,
    login: { username, password },
    /** Its `output` has the messages. */
    subscribe(topic) {
      const flags = ['-h', '127.0.0.1', '-p', String(port), '-u', username, '-P', password, '-t', topic];
      return new Daemon(tool('mosquitto_sub'), flags, {}, () => broker.output.includes('Sending SUBACK')).start();
    },
  };
}
