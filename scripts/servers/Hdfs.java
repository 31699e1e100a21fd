import java.io.File;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/**
 * Runs HDFS on loopback, given a data folder, a port and a port for WebHDFS.
 * Anybody may write below /test, and only "hdfs" elsewhere.
 */
public final class Hdfs {
    public static void main(String[] arguments) throws Exception {
        HdfsConfiguration settings = new HdfsConfiguration();
        // Small blocks, so that files of a few megabytes span several.
        settings.set("dfs.blocksize", "8m");
        File data = new File(arguments[0]);
        MiniDFSCluster cluster = new MiniDFSCluster.Builder(settings, data)
                .format(!data.exists())
                .nameNodePort(Integer.parseInt(arguments[1]))
                .nameNodeHttpPort(Integer.parseInt(arguments[2]))
                .storagesPerDatanode(1)
                .build();
        cluster.waitActive();
        Path folder = new Path("/test");
        cluster.getFileSystem().mkdirs(folder);
        cluster.getFileSystem().setPermission(folder, new FsPermission("777"));
        System.out.println("HDFS is ready");
        Thread.currentThread().join();
    }
}
