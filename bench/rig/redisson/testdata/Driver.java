import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.redisson.Redisson;
import org.redisson.RedissonRedLock;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.config.ShardedSubscriptionMode;

/**
 * Calls Redisson's locks as a Go test commands.
 *
 * <p>Arguments: the watchdog timeout in ms, a topology, and one URL for each client.
 *
 * <p>A command is a line on standard input, "caller, method, arguments", separated by tabs. Its
 * reply is a line on standard output: "caller, ok, result" or "caller, threw, exception". The driver
 * ends with its input. Standard error is left to Redisson's log.
 */
public final class Driver {
  private static final PrintStream replies = new PrintStream(System.out, true, UTF_8);
  private static List<RedissonClient> clients;

  public static void main(String[] args) throws IOException {
    clients = List.of(args).subList(2, args.length).stream()
        .map(url -> connect(Long.parseLong(args[0]), args[1], url))
        .toList();

    Map<String, Caller> callers = new HashMap<>();
    var commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = commands.readLine()) != null; ) {
      String[] words = line.split("\t");
      callers.computeIfAbsent(words[0], id -> new Caller()).submit(words);
    }
    System.exit(0);
  }

  private static RedissonClient connect(long watchdogTimeout, String topology, String url) {
    var config = new Config();
    config.setLockWatchdogTimeout(watchdogTimeout);
    switch (topology) {
      case "standalone" -> config.useSingleServer().setAddress(url);
      case "cluster" -> config.useClusterServers().addNodeAddress(url);
      case "cluster-unsharded" -> config.useClusterServers().addNodeAddress(url)
          .setShardedSubscriptionMode(ShardedSubscriptionMode.OFF);
      default -> throw new IllegalArgumentException("unknown topology " + topology);
    }
    return Redisson.create(config);
  }

  /** One lock object with a thread of its own, because Redisson's locks belong to threads. */
  private static final class Caller {
    private final Executor thread = Executors.newSingleThreadExecutor();
    private RLock lock;

    void submit(String[] words) {
      thread.execute(() -> {
        String outcome;
        try {
          outcome = "ok\t" + call(words[1], List.of(words).subList(2, words.length));
        } catch (Exception e) {
          outcome = "threw\t" + e.toString().replace('\n', ' ');
        }
        replies.println(words[0] + "\t" + outcome);
      });
    }

    private Object call(String method, List<String> args) throws InterruptedException {
      return switch (method) {
        case "open" -> {
          lock = open(args.get(0), args.get(1));
          yield clients.get(0).getId() + ":" + Thread.currentThread().getId();
        }
        case "tryLock" ->
            lock.tryLock(Long.parseLong(args.get(0)), Long.parseLong(args.get(1)), MILLISECONDS);
        case "lock" -> {
          lock.lock();
          yield "";
        }
        case "lockAndGetToken" -> ((RFencedLock) lock).lockAndGetToken();
        case "unlock" -> {
          lock.unlock();
          yield "";
        }
        case "forceUnlock" -> lock.forceUnlock();
        case "isHeldByCurrentThread" -> lock.isHeldByCurrentThread();
        default -> throw new IllegalArgumentException("unknown method " + method);
      };
    }

    @SuppressWarnings("deprecation") // RedissonRedLock, which fleets still run
    private static RLock open(String kind, String name) {
      RedissonClient client = clients.get(0);
      return switch (kind) {
        case "plain" -> client.getLock(name);
        case "fenced" -> client.getFencedLock(name);
        case "fair" -> client.getFairLock(name);
        case "spin" -> client.getSpinLock(name);
        case "read" -> client.getReadWriteLock(name).readLock();
        case "write" -> client.getReadWriteLock(name).writeLock();
        case "red" -> new RedissonRedLock(clients.stream().map(c -> c.getLock(name)).toArray(RLock[]::new));
        default -> throw new IllegalArgumentException("unknown kind of lock " + kind);
      };
    }
  }
}
