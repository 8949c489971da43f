fn main() {
    opsmith::build("op-defs");
}
