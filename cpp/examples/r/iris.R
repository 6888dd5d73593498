# Clusters the iris flowers with somite. docs/c.md shows how to compile somite_r.c.
dyn.load(paste0("somite_r", .Platform$dynlib.ext))

flowers <- t(iris[1:4])
map <- .Call("fit_map", flowers, c(shape = "6,8", grid = "hex"), 3)
iris$cluster <- .Call("predict_cluster", map, flowers)
print(table(iris$Species, iris$cluster))

invisible(.Call("save_map", map, "iris.som"))
write.csv(iris, "iris.csv", row.names = FALSE)
