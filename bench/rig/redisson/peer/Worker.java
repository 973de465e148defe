import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.ssl.SslHandler;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;
import org.redisson.client.NettyHook;
import org.redisson.config.Config;
import org.yaml.snakeyaml.LoaderOptions;
import org.yaml.snakeyaml.Yaml;

/**
 * The benchmark's worker for Redisson. It mirrors bench/internal/worker, which describes the
 * protocol, with a thread for each goroutine.
 */
public final class Worker {
  /** Enough for the JIT's last tier, which starts at 15,000 calls. */
  private static final int FIRST_WARMUP = 20_000;
  /** A second kind of lock shares nearly all of its code with the first. */
  private static final int LATER_WARMUP = 5_000;

  private static final long EPOCH = epoch();
  private static final BufferedReader DRIVER =
      new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
  private static final Set<String> WARM = new HashSet<>();
  private static final AtomicLong MESSAGES = new AtomicLong();

  public static void main(String[] args) {
    Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
      e.printStackTrace();
      System.exit(1); // Redisson's threads would keep the process alive
    });
    try {
      while (true) {
        serve(Message.receive());
      }
    } catch (IOException | InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private static void serve(Message job) throws IOException, InterruptedException {
    String own = job.text("Prefix") + job.number("Process") + ".";
    if (WARM.add(job.text("Library"))) {
      warmUp(job, own + "warm.", WARM.size() == 1 ? FIRST_WARMUP : LATER_WARMUP);
    }

    RedissonClient client = connect(job);
    int names = (int) job.number("Names");
    Workload workload = new Workload(names > 0 ? job.text("Prefix") : own, names, job.text("Pick"),
        job.number("Hold"), job.flag("Asleep"), job.number("Pause"), job.number("ReadPercent"), job.number("Limit"));
    Contest contest = new Contest(open(client, job, workload), workload, map(job.text("Witness")));
    contest.signature = job.number("Process") + 1;
    contest.handsOver = job.number("Processes") > 1 && names > 0 && workload.readPercent == 0 && workload.limit == 0;
    System.out.println("{}");
    Message.receive();
    contest.begin(job.number("Goroutines"));
    for (String name : job.texts("Awaited")) {
      client.getLock(name).lockAsync().thenRun(contest.overlaps::incrementAndGet); // the driver holds it
    }

    Message window = Message.receive();
    contest.end = window.number("End");
    contest.start = window.number("Start");
    TimeUnit.NANOSECONDS.sleep(contest.start - now());
    long began = now();
    long before = cpuTime();
    long heard = MESSAGES.get();
    TimeUnit.NANOSECONDS.sleep(contest.end - now());
    double scale = (double) (contest.end - contest.start) / (now() - began);
    long cpu = Math.round(scale * (cpuTime() - before));
    long messages = Math.round(scale * (MESSAGES.get() - heard));

    Message.receive();
    contest.stop();
    client.shutdown(0, 10, TimeUnit.SECONDS);
    System.out.printf(
        "{\"Acquisitions\":%s,\"Waits\":%s,\"WriterWaits\":%s,\"Handovers\":%s,\"Stayed\":%s,"
            + "\"Inside\":%s,\"CPU\":%s,\"Messages\":%s,\"Overlaps\":%s}%n",
        contest.acquisitions, contest.waits, contest.writerWaits, contest.handovers, contest.stayed,
        contest.inside, cpu, messages, contest.overlaps);
  }

  /** Uses Redisson's defaults for one server, but for the limit on subscriptions. */
  private static RedissonClient connect(Message job) {
    URI url = URI.create(job.text("URL"));
    Config config = new Config();
    config.setNettyHook(new MessageHook());
    config.useSingleServer()
        // It has up to 50 such connections. A fair lock takes a subscription for each thread, and 250 would not do.
        .setSubscriptionsPerConnection(100 + job.texts("Awaited").size() / 50)
        .setAddress(url.getScheme() + "://" + url.getHost() + ":" + (url.getPort() < 0 ? 6379 : url.getPort()))
        .setDatabase(url.getPath().length() > 1 ? Integer.parseInt(url.getPath().substring(1)) : 0);
    if (url.getUserInfo() != null) {
      String[] login = url.getUserInfo().split(":", 2);
      config.setUsername(login[0].isEmpty() ? null : login[0]);
      config.setPassword(login.length > 1 ? login[1] : null);
    }
    if (job.number("Lease") > 0) {
      config.setLockWatchdogTimeout(TimeUnit.NANOSECONDS.toMillis(job.number("Lease")));
    }
    return Redisson.create(config);
  }

  /** Returns the job's kind of lock, ready for the workload's names. */
  private static Locker open(RedissonClient client, Message job, Workload workload) {
    return switch (job.text("Library")) {
      case "redisson" -> (name, read) -> take(client.getLock(name), false);
      case "redisson-fair" -> (name, read) -> take(client.getFairLock(name), false);
      case "redisson-rw" -> (name, read) ->
          take(read ? client.getReadWriteLock(name).readLock() : client.getReadWriteLock(name).writeLock(), read);
      case "redisson-permits" -> openSemaphores(client, workload);
      default -> throw new IllegalArgumentException("no library is called " + job.text("Library"));
    };
  }

  private static Held take(RLock lock, boolean shared) {
    lock.lock();
    return new Held(lock::unlock, shared);
  }

  /** A permit has no watchdog, so it is leased for as long as a lock is. */
  private static Locker openSemaphores(RedissonClient client, Workload workload) {
    for (int i = 0; i < workload.names; i++) {
      client.getPermitExpirableSemaphore(workload.prefix + i).trySetPermits((int) workload.limit);
    }
    long lease = client.getConfig().getLockWatchdogTimeout();
    return (name, read) -> {
      RPermitExpirableSemaphore semaphore = client.getPermitExpirableSemaphore(name);
      String permit = semaphore.acquire(lease, TimeUnit.MILLISECONDS);
      return new Held(() -> semaphore.release(permit), true);
    };
  }

  /** Runs the measured loop, on names that are sometimes taken, and lets the compiler catch up. */
  private static void warmUp(Message job, String prefix, int acquisitions) throws InterruptedException {
    RedissonClient client = connect(job); // its own, so that none of its timers fires in a trial
    // Both halves of a read-write lock run, and a semaphore is small enough to be waited for.
    Workload workload = new Workload(prefix, 64, "", 0, false, 0, 50, Math.min(job.number("Limit"), 1));
    ByteBuffer rooms = ByteBuffer.allocateDirect((workload.names + 1) * Contest.ROOM).alignedSlice(Contest.ROOM);
    Contest contest = new Contest(open(client, job, workload), workload, rooms);
    contest.start = 0;
    contest.begin(8);
    while (contest.acquisitions.get() < acquisitions) {
      Thread.sleep(50);
    }
    contest.stop();
    client.shutdown(0, 10, TimeUnit.SECONDS);
    CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
    long compiled;
    do {
      compiled = compiler.getTotalCompilationTime();
      Thread.sleep(500);
    } while (compiler.getTotalCompilationTime() > compiled);
  }

  private static ByteBuffer map(String path) throws IOException {
    try (FileChannel file = FileChannel.open(Path.of(path), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      return file.map(FileChannel.MapMode.READ_WRITE, 0, file.size());
    }
  }

  private static long epoch() {
    Instant.now(); // loads its classes, which would come between the two readings
    long ticks = System.nanoTime();
    Instant wall = Instant.now();
    return ChronoUnit.NANOS.between(Instant.EPOCH, wall) - ticks;
  }

  /** Unix time in nanoseconds. */
  private static long now() {
    return EPOCH + System.nanoTime();
  }

  private static long cpuTime() {
    return ManagementFactory.getPlatformMXBean(com.sun.management.OperatingSystemMXBean.class).getProcessCpuTime();
  }

  /** A line from the driver. JSON is YAML, whose parser comes with Redisson. */
  private record Message(Map<String, Object> fields) {
    static Message receive() throws IOException {
      String line = DRIVER.readLine();
      if (line == null) {
        System.exit(0);
      }
      LoaderOptions options = new LoaderOptions();
      options.setCodePointLimit(Integer.MAX_VALUE); // a job lists all its awaited names
      return new Message(new Yaml(options).load(line));
    }

    List<String> texts(String name) {
      return fields.get(name) instanceof List<?> list ? list.stream().map(String.class::cast).toList() : List.of();
    }

    String text(String name) {
      return (String) fields.get(name);
    }

    long number(String name) {
      return ((Number) fields.get(name)).longValue();
    }

    boolean flag(String name) {
      return (Boolean) fields.get(name);
    }
  }

  /** Puts a MessageCounter on each connection, where it sees plain text. */
  private static final class MessageHook implements NettyHook {
    @Override
    public void afterBoostrapInitialization(Bootstrap bootstrap) {}

    @Override
    public void afterChannelInitialization(Channel channel) {
      ChannelHandlerContext tls = channel.pipeline().context(SslHandler.class);
      if (tls == null) {
        channel.pipeline().addFirst(new MessageCounter());
      } else {
        channel.pipeline().addAfter(tls.name(), null, new MessageCounter());
      }
    }
  }

  /** Counts the pub/sub messages that a connection reads, by the end of their first word. */
  private static final class MessageCounter extends ChannelInboundHandlerAdapter {
    static final byte[] MARK = "message\r\n".getBytes(StandardCharsets.US_ASCII);

    /** How much of the mark the latest bytes are. */
    int matched;

    @Override
    public void channelRead(ChannelHandlerContext context, Object read) {
      if (read instanceof ByteBuf bytes) {
        bytes.forEachByte(this::see);
      }
      context.fireChannelRead(read);
    }

    boolean see(byte next) {
      if (next != MARK[matched]) {
        matched = 0;
      }
      if (next == MARK[matched]) {
        matched++;
      }
      if (matched == MARK.length) {
        MESSAGES.incrementAndGet();
        matched = 0;
      }
      return true;
    }
  }

  private interface Locker {
    Held lock(String name, boolean read) throws InterruptedException;
  }

  private record Held(Runnable unlock, boolean shared) {}

  /** The part of bench/internal/workload that Redisson runs. */
  private record Workload(
      String prefix, int names, String pick, long hold, boolean asleep, long pause, long readPercent, long limit) {
    /** Returns a function from a thread's number to the index of its next name. */
    IntUnaryOperator picker() {
      return switch (pick) {
        case "own" -> thread -> thread % names;
        case "zipf" -> zipf();
        default -> thread -> ThreadLocalRandom.current().nextInt(names);
      };
    }

    IntUnaryOperator zipf() {
      double[] sums = new double[names];
      Arrays.setAll(sums, k -> Math.pow(10 + k, -1.01));
      Arrays.parallelPrefix(sums, Double::sum);
      return thread -> {
        int found = Arrays.binarySearch(sums, ThreadLocalRandom.current().nextDouble(sums[names - 1]));
        return found < 0 ? -found - 1 : found;
      };
    }
  }

  /** Threads taking locks as fast as they can. An exception in one ends the process. */
  private static final class Contest {
    /** The size of a witness's room, which starts with who is inside, when the last one left, and who signed last. */
    static final int ROOM = 64;
    /** What a writer takes up in a room. A reader or a permit takes up 1. */
    static final long EVERYONE = 1L << 32;
    static final VarHandle LONGS = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());

    final Locker locker;
    final Workload workload;
    final IntUnaryOperator picker;
    final ByteBuffer rooms;

    final List<Thread> threads = new ArrayList<>();
    final AtomicLong acquisitions = new AtomicLong();
    final AtomicLong inside = new AtomicLong();
    final AtomicLong overlaps = new AtomicLong();
    final AtomicLong stayed = new AtomicLong();
    final Histogram waits = new Histogram();
    final Histogram writerWaits = new Histogram();
    final Histogram handovers = new Histogram();
    volatile long start = Long.MAX_VALUE;
    volatile long end = Long.MAX_VALUE;
    /** Whether a lock can pass from the one process that holds it to another. */
    boolean handsOver;
    /** One more than the number of this process. */
    long signature;

    Contest(Locker locker, Workload workload, ByteBuffer rooms) {
      this.locker = locker;
      this.workload = workload;
      this.picker = workload.picker();
      this.rooms = rooms;
    }

    void begin(long count) {
      for (int i = 0; i < count; i++) {
        int thread = i;
        threads.add(new Thread(() -> {
          try {
            loop(thread);
          } catch (InterruptedException e) {
            throw new IllegalStateException(e);
          }
        }));
      }
      threads.forEach(Thread::start);
    }

    /** Lets each waiter have the lock once more. An interrupt could strand a lock or a place in the queue. */
    void stop() throws InterruptedException {
      end = Math.min(end, now());
      for (Thread thread : threads) {
        thread.join();
      }
    }

    void loop(int thread) throws InterruptedException {
      String stem = workload.prefix + thread + ".";
      for (long serial = 0; now() < end; serial++) {
        int index = workload.names > 0 ? picker.applyAsInt(thread) : -1;
        boolean read = ThreadLocalRandom.current().nextInt(100) < workload.readPercent;
        long asked = now();
        Held held = locker.lock(index >= 0 ? workload.prefix + index : stem + serial, read);
        long granted = now();
        if (granted >= end) {
          recordWait(end - asked, read);
          held.unlock.run();
          return;
        }

        boolean stays = handsOver && (long) LONGS.getAndSet(rooms, index * ROOM + 2 * Long.BYTES, signature) == signature;
        long lastRelease = 0;
        if (index >= 0) {
          lastRelease = visit(index * ROOM, held.shared, granted);
        } else {
          hold(granted);
        }
        held.unlock.run();

        if (granted >= start) {
          acquisitions.incrementAndGet();
          recordWait(granted - asked, read);
          if (stays) {
            stayed.incrementAndGet();
          } else if (handsOver && asked < lastRelease) {
            handovers.record(granted - lastRelease);
          }
        }
        sleepUntil(now() + workload.pause);
      }
    }

    static void sleepUntil(long time) {
      while (now() < time) {
        LockSupport.parkNanos(time - now());
      }
    }

    void recordWait(long nanos, boolean read) {
      waits.record(nanos);
      if (!read && workload.readPercent > 0) {
        writerWaits.record(nanos);
      }
    }

    /** Spends the hold in a room, and returns when its last visitor left. */
    long visit(int room, boolean shared, long granted) {
      long capacity = workload.limit > 0 ? workload.limit : EVERYONE;
      long weight = shared ? 1 : capacity;
      if ((long) LONGS.getAndAdd(rooms, room, weight) + weight > capacity) {
        overlaps.incrementAndGet();
      }
      long lastRelease = (long) LONGS.getAndSet(rooms, room + Long.BYTES, hold(granted));
      LONGS.getAndAdd(rooms, room, -weight);
      return lastRelease;
    }

    /** Does the work under the lock, and returns the time at which it ended. */
    long hold(long granted) {
      long time = granted;
      while (time < granted + workload.hold) {
        if (workload.asleep) {
          LockSupport.parkNanos(granted + workload.hold - time); // Thread.sleep rounds to milliseconds
        }
        time = now();
      }
      inside.addAndGet(Math.max(Math.min(time, end) - Math.max(granted, start), 0));
      return time;
    }
  }

  /** Counts durations by their leading bits, and prints as JSON. */
  private static final class Histogram {
    static final int PRECISION = 7;

    final AtomicLongArray buckets = new AtomicLongArray(Long.SIZE << PRECISION);

    void record(long nanos) {
      nanos = Math.max(nanos, 0);
      int dropped = Math.max(Long.SIZE - Long.numberOfLeadingZeros(nanos) - PRECISION, 0);
      buckets.incrementAndGet(dropped << PRECISION | (int) (nanos >> dropped));
    }

    @Override
    public String toString() {
      StringJoiner json = new StringJoiner(",", "{", "}");
      for (int i = 0; i < buckets.length(); i++) {
        if (buckets.get(i) > 0) {
          long kept = i % (1 << PRECISION);
          json.add("\"" + (kept << (i >> PRECISION)) + "\":" + buckets.get(i));
        }
      }
      return json.toString();
    }
  }
}
