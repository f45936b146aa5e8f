import java.util.stream.IntStream;

/** Compiled code, the collector, the faults that the JVM handles itself, and a child. */
class Workers {
    static int depth(int n) { return depth(n + 1) + 1; }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 2000).parallel().mapToLong(n -> new byte[n * 100].length).sum());
        try {
            depth(0);
        } catch (StackOverflowError error) {
            System.out.println("overflowed");
        }
        System.gc();
        System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
